"""What differs between a Linux host and a Windows one."""

import shlex
import subprocess
import sys


def is_windows() -> bool:
    return sys.platform == "win32"


def command_line(*words: str) -> str:
    """For a person to paste into this system's shell."""
    return subprocess.list2cmdline(words) if is_windows() else shlex.join(words)
