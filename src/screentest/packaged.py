"""Parts of the repository that a wheel carries inside the package."""

from pathlib import Path

import screentest


def packaged(name: str) -> Path:
    package = Path(screentest.__file__).parent
    return (package / "_packaged" if (package / "_packaged").is_dir() else package.parents[1]) / name
