"""The lab's deploy key and passwords, on the machine that set it up. None is ever replaced, shown or committed."""

import base64
import os
import re
import secrets
import subprocess
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from screentest.errors import BadInput
from screentest.git.repository import Repository
from screentest.lab.setup.lab_text import read_lab_file
from screentest.lab.setup.shipped import COMPOSE

FOLDER = Path(".screentest-secrets")
ENV = COMPOSE.with_name(".env")
GIT_KEY = "git_private_key"
_ENV_KEY = "GIT_KEY_BASE64"
_ASSIGNMENT = re.compile(r"""(?m)^ *(?:export +)?(\w+) *= *(?:'([^'\n]*)'|"([^"\n]*)"|(\S*)).*\n""")


def new_password() -> str:
    return secrets.token_hex(16)


def encoded(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


def _tidy(key: str) -> str:
    return key.replace("\r\n", "\n").strip() + "\n"


class Secrets:
    """Each is a file that is named after its var. The shipped Concourse gets them through its .env."""

    def __init__(self, lab: Path) -> None:
        self._lab, self.folder, self.env_file = lab, lab / FOLDER, lab / ENV

    def _scratch(self) -> TemporaryDirectory[str]:
        """The folder hides itself from git, and so also whatever a killed run leaves in it."""
        self.folder.mkdir(0o700, exist_ok=True)
        (self.folder / ".gitignore").write_text("*\n")
        return TemporaryDirectory(dir=self.folder)

    def _write(self, path: Path, text: str) -> None:
        if Repository(self._lab).ask("ls-files", "--error-unmatch", "--", str(path.absolute())):
            raise BadInput(f"{path} is in git, and is no place for a secret until you run: git rm --cached {path}")
        with self._scratch() as folder:
            (scratch := Path(folder, "secret")).touch(0o600)
            with scratch.open("w", encoding="utf-8", newline="\n") as file:
                file.write(text)
                file.flush()
                os.fsync(file.fileno())
            scratch.replace(path)

    def held(self, name: str) -> str | None:
        return path.read_text(encoding="utf-8") if (path := self.folder / name).exists() else None

    def keep(self, name: str, value: str) -> str:
        """Returns the value that was there, if there was one."""
        if (held := self.held(name)) is None:
            self._write(self.folder / name, value)
        return held or value

    def env(self) -> dict[str, str]:
        text = read_lab_file(self.env_file) if self.env_file.exists() else ""
        return {name: "".join(forms) for name, *forms in _ASSIGNMENT.findall(text)}

    def add_to_env(self, missing: Mapping[str, str], settings: Mapping[str, str]) -> dict[str, str]:
        """A secret is added only where there is none, while a setting replaces the one before."""
        held = self.env()
        new = {name: value for name, value in missing.items() if value and not held.get(name)}
        new |= {name: value for name, value in settings.items() if value != held.get(name)}
        if unfit := [name for name, value in new.items() if re.search(r"[\s',]", value)]:
            raise BadInput(*(f"{name} may hold no space, comma or single quote." for name in unfit))
        if new:
            text = read_lab_file(self.env_file) if self.env_file.exists() else ""
            kept = _ASSIGNMENT.sub(lambda line: "" if line[1] in new else line[0], text)
            self._write(self.env_file, kept + "".join(f"{name}='{value}'\n" for name, value in new.items()))
        return held | new

    def values(self) -> list[str]:
        """Returns texts of which none may be in a file that is committed."""
        env = [value for name, value in self.env().items() if not name.startswith("CONCOURSE_")]
        kept = (path.read_text(encoding="utf-8") for path in self.folder.glob("[!.]*") if path.is_file())
        return [line for text in (*env, *kept) for line in text.splitlines() if len(line) >= 12]

    def deploy_key(self) -> str | None:
        """The one in .env comes first, since it is the one that the shipped Concourse has."""
        if not (coded := self.env().get(_ENV_KEY)):
            return self.held(GIT_KEY)
        try:
            return _tidy(base64.b64decode(coded, validate=True).decode())
        except ValueError:
            raise BadInput(f"{self.env_file}: {_ENV_KEY} is not a key in base64. Mend it, or delete it.") from None

    def public_half(self, key: str) -> str:
        with self._scratch() as folder:
            (path := Path(folder, "key")).touch(0o600)
            path.write_text(_tidy(key))
            command = ["ssh-keygen", "-y", "-P", "", "-f", str(path)]
            done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        if done.returncode:
            raise BadInput("The deploy key is not a private SSH key without a passphrase.")
        return done.stdout.strip()

    def ensure_deploy_key(self, given: str | None) -> str:
        held = self.deploy_key()
        if given and len({tuple(self.public_half(key).split()[:2]) for key in (given, held or given)}) > 1:
            places = f"{self.folder / GIT_KEY}, and {_ENV_KEY} from {self.env_file}"
            raise BadInput(f"This lab has another deploy key already. To replace it, first delete {places}.")
        if not (key := held or given):
            with self._scratch() as folder:
                command = ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "screentest", "-f", f"{folder}/key"]
                subprocess.run(command, stdin=subprocess.DEVNULL, check=True)
                key = Path(folder, "key").read_text()
        self.keep(GIT_KEY, _tidy(key))
        return _tidy(key)
