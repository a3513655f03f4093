"""Meters' results, kept in the store in one file for each clip and each pair."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from pydantic import ConfigDict

from screentest.errors import BadInput
from screentest.store.records import MeterResults, Versioned
from screentest.store.store import Store, read_record, write_record

FIRST_POPS = "popping.1()"
# The first release kept one record for a clip and one for a pair. Each holds the fields of all these results.
_FIRST_RELEASE = {
    1: ("shape.1()", FIRST_POPS, "sound.1()", "look.1()", "faults.1(shape.1(),popping.1(),sound.1())"),
    2: ("distance.1(shape.1())",),
}


class _Undivided(Versioned):
    model_config = ConfigDict(frozen=True, extra="allow")


class CachedResults:
    def __init__(self, store: Store | None, *content_ids: str) -> None:
        """Without a store, it holds nothing and keeps nothing."""
        self._path = store and store.measurement_path("-".join(["meters", *content_ids]))
        self._undivided = store and store.measurement_path("-".join(["v3", *content_ids]))
        self._undivided_keys = _FIRST_RELEASE[len(content_ids)]

    def _own(self) -> dict[str, Any]:
        with suppress(BadInput, OSError):  # a missing or damaged entry is measured again
            return read_record(self._path, MeterResults).by_key if self._path else {}
        return {}

    def read(self) -> dict[str, Any]:
        with suppress(BadInput, OSError):
            if self._undivided:
                fields = read_record(self._undivided, _Undivided).model_extra
                return dict.fromkeys(self._undivided_keys, fields) | self._own()
        return self._own()

    def add(self, results: Mapping[str, Any]) -> None:
        if self._path and results:
            write_record(self._path, MeterResults(by_key={**self._own(), **results}))
