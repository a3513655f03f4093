"""No credential in a URL is printed or stored."""

import pytest

from screentest.masking import without_credentials


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("https://me:FAKE@forge/lab.git", "https://forge/lab.git"),
        ("https://FAKE@forge/lab.git@v1", "https://forge/lab.git@v1"),
        ("https://me:FA@KE@forge/lab.git", "https://forge/lab.git"),
        ("https://me:FA/K?E#@forge/lab.git", "https://forge/lab.git"),
        ("me:FAKE@forge:8188/lab.git", "forge:8188/lab.git"),
        ("at 'http://forge/a?private_token=FAKE/': 404", "at 'http://forge/a?private_token=***': 404"),
        ("See http://forge?a=FA@KE&b=FAKE#FAKE.", "See http://forge?a=***&b=***#***."),
        ("http://forge/a?FAKE== http://forge/#access_token=FAKE", "http://forge/a?*** http://forge/#access_token=***"),
        ("'/lab.git?token=FAKE' is not a repository", "'/lab.git?token=***' is not a repository"),
        ('{"a":"ws://host/?t=FAKE","b":1}', '{"a":"ws://host/?t=***","b":1}'),
        ("http://ci/builds/1?vars.branch=%22a%22&t=FAKE", "http://ci/builds/1?vars.branch=%22a%22&t=***"),
    ],
)
def test_credentials_are_taken_out(text, shown):
    assert without_credentials(text) == without_credentials(shown) == shown


@pytest.mark.parametrize(
    "text",
    ["git@forge:lab.git", "http://[::1]:8188/a@b", "http://host:8188/a@b", "Is it http://host/a? Or #2, (cat:1.2)?"],
)
def test_other_text_stays(text):
    assert without_credentials(text) == text
