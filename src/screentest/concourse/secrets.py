"""Finds secrets that are written out, where any viewer of a pipeline could read them. Never repeats one."""

import re
from collections.abc import Iterator

from screentest.concourse.documents import tables, texts
from screentest.concourse.variables import SECRET, find_vars

_NAME = re.compile(
    r"(^|_)(pass(word|wd|phrase)|secret|token|authorization|comfyui_header|notify(_urls?)?"
    r"|(api|private|access|secret|git|ssh|deploy|client|json|signing|encryption|immich)_?key)$"
)
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY")
# A password, or a user's name so long that it is a token.
_LOGIN = re.compile(r"://[^\s/:@]*:(?!\d+/)([^\s@]+)@|https?://([^\s/:@]{20,})@")


def sounds_secret(name: object) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[-./]", "_", str(name))
    return bool(_NAME.search(words.lower()))


def _is_literal(value: object) -> bool:
    if isinstance(value, str):
        return bool(value.strip()) and SECRET not in value and not any(find_vars(value))
    return type(value) in (int, float, bytes)


def _url_secrets(text: str) -> list[str]:
    found = [password or token for password, token in _LOGIN.findall(text)]
    found += [value for name, value in re.findall(r"[?&#]([\w-]+)=([^\s&#]+)", text) if sounds_secret(name)]
    return [value for value in found if _is_literal(value) and not value.startswith("$")]  # a script's variable


def baked_secrets(node: object) -> Iterator[tuple[str, str]]:
    """Yield the place of each secret, and what kind it is."""
    named = set()
    for table in tables(node):
        for key, value in table.items():
            if sounds_secret(key) and _is_literal(value):
                named.add(id(value))
                yield table.at(key), f"the value of {key}"
    for text in texts(node):
        if id(text) not in named and _PRIVATE_KEY.search(text):
            yield text.place, "a private key"
        elif id(text) not in named and _url_secrets(text):
            yield text.place, "a password or token in a URL"
