"""What a pack has found out about its own libraries, which no longer holds once they are replaced."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

_LIBRARY = re.compile(r"\.(so(\.\d+)*|dll|pyd|cubin|fatbin)$", re.I)
_SELF_TEST = re.compile(r"self[-_]?test[^/]*[._](json|cache|ok|passed|failed|results?)$", re.I)


def is_self_test_result(name: str) -> bool:
    """Such a file is often keyed by the GPU alone, so the pack would go on trusting it."""
    return bool(_SELF_TEST.search(name))


def made_stale(changed: Iterable[str], written: Iterable[str]) -> set[str]:
    """Of the files that a pack wrote as it ran, the results of self-tests and any JSON beside a changed library."""
    libraries = [PurePosixPath(name) for name in changed if _LIBRARY.search(name)]
    beside = {folder for library in libraries for folder in library.parents if folder.name}  # the top holds settings
    return {
        name
        for name in written
        if libraries
        and (is_self_test_result(name) or (name.endswith(".json") and PurePosixPath(name).parent in beside))
    }
