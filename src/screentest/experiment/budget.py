"""How much of a host an experiment may use."""

import re
from dataclasses import dataclass

from screentest.errors import BadInput

_SECONDS_IN = {"d|days?": 86400, "h|hrs?|hours?": 3600, "m|mins?|minutes?": 60, "s|secs?|seconds?": 1}
_PART = re.compile(rf"([0-9]{{0,9}}[.,]?[0-9]{{1,2}}|[0-9]{{1,9}}) *({'|'.join(_SECONDS_IN)})(?![a-z]) *")


@dataclass(frozen=True)
class Budget:
    renders: int | None = None
    seconds: float | None = None

    def __str__(self) -> str:
        return f"{self.renders} renders" if self.seconds is None else duration(self.seconds)


def duration(seconds: float) -> str:
    minutes = round(seconds / 60)
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{minutes} min" if minutes < 90 else f"{minutes // 60} h {minutes % 60:02} min"


def parse_budget(given: object) -> Budget:
    text = str(given).strip().lower()
    if counted := re.fullmatch(r"([0-9]{1,9}) *(renders?)?", text):
        if int(counted[1]) < 2:
            raise ValueError("a pair takes 2 renders; for a time, write such as 1h")
        return Budget(renders=int(counted[1]))
    seconds = sum(
        float(number.replace(",", ".")) * size
        for number, unit in _PART.findall(text)
        for names, size in _SECONDS_IN.items()
        if re.fullmatch(names, unit)
    )
    if not seconds or _PART.sub("", text):
        raise ValueError("give the host's time, such as 6h, 90m or 1h30m, or a number of renders, such as 120")
    return Budget(seconds=seconds)


def budget_flag(given: str | int | None) -> Budget | None:
    try:
        return None if given is None else parse_budget(given)
    except ValueError as error:
        raise BadInput(f"--budget {given}: {error}.") from error
