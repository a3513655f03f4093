"""Takes the credentials out of the URLs in a text, before it is printed or stored."""

import re

_MASK = "***"
_LOGIN = re.compile(
    r"""(?<=://)(?!git@)[^/?#\s]*@  # The user `git` is no secret, and an SSH address needs it.
    | (?<=://)[^/?#\s:@\[]*:(?!\d+[/?#])[^\s@]*@  # The password holds a bare slash, question mark or hash.
    | (?<![^\s'"=(])[\w.%-]+:[^/\s]+@(?=[\w.-]+[:/])  # The scheme was left out.""",
    re.VERBOSE,
)
# Git and others also repeat a URL's path and query without its host.
_TAIL = re.compile(r"""(://[^\s?#"<>]*+|(?<=\S)(?=\?[\w.%\[\]-]+=))([?#][^\s"<>]*[^\s"<>'`.,;:)\]])""")
_PARAMETER = re.compile(r"([?&#])([\w.%\[\]-]+=(?![=&#]|$))?[^&#]*")
_BUILD_VAR = "vars."  # Concourse names a pipeline's instance so, in the link to a build.


def _masked(parameter: re.Match[str]) -> str:
    separator, name = parameter[1], parameter[2] or ""
    return parameter[0] if name.startswith(_BUILD_VAR) else separator + name + _MASK


def without_credentials(text: str) -> str:
    """Drops each login, and masks every value of a query or a fragment, since a token may go by any name."""
    return _TAIL.sub(lambda url: url[1] + _PARAMETER.sub(_masked, url[2]), _LOGIN.sub("", text))
