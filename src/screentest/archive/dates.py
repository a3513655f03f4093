"""An album sorts by date alone, so the dates are made to give its order. None lies in the future."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta

from screentest.archive.items import COVER, Item

_TICK = timedelta(milliseconds=1)  # the finest step that Immich keeps
_ROOM = 200 * _TICK  # after a block, for the variants that later edits add to it


def _on_tick(date: datetime) -> datetime:
    return date.replace(microsecond=date.microsecond // 1000 * 1000)


def _starts(blocks: Sequence[Sequence[Item]], taken: Iterable[datetime], now: datetime) -> list[datetime]:
    """A block starts when its baseline was rendered. It moves only to keep clear of the one before, and of now."""
    end = max((date for date in taken if date <= now), default=None)
    starts = []
    for block in blocks:
        starts.append(max(_on_tick(block[0].date), end + _ROOM) if end else _on_tick(block[0].date))
        end = starts[-1] + len(block) * _TICK
    end = now
    for index in reversed(range(len(blocks))):
        starts[index] = end = min(starts[index], end - len(blocks[index]) * _TICK - _ROOM)
    return starts


def dates_for(items: Sequence[Item], given: Mapping[str, datetime], now: datetime) -> dict[str, datetime]:
    """Dates the items by name. `given` has what was ever in the album, which keeps its dates."""
    now, dates, taken = _on_tick(now), dict(given), set(given.values())
    blocks: dict[str, list[Item]] = {}
    for item in items:
        if item.block and item.block != COVER:
            blocks.setdefault(item.block, []).append(item)

    def place(row: Iterable[Item], date: datetime, step: timedelta) -> None:
        for item in row:
            if item.name not in dates:
                date = min(date, now)  # an earlier release dated some ahead
                while date in taken:
                    date += step
                dates[item.name] = date
                taken.add(date)
            date = dates[item.name]

    new = [block for block in blocks.values() if not any(item.name in given for item in block)]
    for block, start in zip(new, _starts(new, taken, now), strict=True):
        place(block, start, _TICK)
    for block in blocks.values():
        first = next(index for index, item in enumerate(block) if item.name in dates)
        place(block[first:], now, _TICK)
        place(block[first::-1], now, -_TICK)
    place((item for item in items if item.block == COVER), min(taken, default=now) - _ROOM, -_TICK)
    return {item.name: dates.get(item.name, min(_on_tick(item.date), now)) for item in items}
