"""Finds each token's row in a block's output. A patch may reorder the sequence, as sparse attention does."""

from collections.abc import Iterable
from functools import cached_property

import torch

from .instrument import Forward


def _in_place(positions: torch.Tensor, kind: str) -> torch.Tensor:
    """H3 lays pictures out by time, height and width, and sound by channel, which is its width, and then time."""
    order = torch.arange(len(positions))
    for axis in (0, 2) if "audio" in kind else (2, 1, 0):
        order = order[positions[order, axis].argsort(stable=True)]
    return positions[order]


def _keys(rotations: torch.Tensor) -> list[bytes]:
    return [row.tobytes() for row in rotations[0].flatten(1).cpu().contiguous().view(torch.uint8).numpy()]


class RowOrder:
    """A token's rotation must move with it, or the picture would change. So the rotations tell where each went."""

    def __init__(self, forward: Forward) -> None:
        self._forward = forward

    @cached_property
    def positions(self) -> torch.Tensor:
        """In the model's own order, even where a patch around ours has reordered the layout."""
        layout = self._forward.layout
        given = layout.position_ids.cpu()
        return torch.cat([_in_place(given[start:stop], kind) for start, stop, kind in layout.segments])

    def _rotations(self, like: torch.Tensor) -> torch.Tensor:
        from comfy.ldm.minimax.model import rope_rotation_table

        return rope_rotation_table(self._forward.model.rope_freqs(self.positions, like.device), like.dtype)

    def rows_of(self, tokens: Iterable[int], rotations: torch.Tensor) -> list[int]:
        """The rows that hold these tokens, in a block that was given `rotations`."""
        expected = self._rotations(rotations)
        if torch.equal(expected, rotations):
            return list(tokens)
        own, given = _keys(expected), _keys(rotations)
        rows: list[int | None] = []
        for start, stop, _ in self._forward.layout.segments:
            places = {key: row for row, key in enumerate(given[start:stop], start)}
            if own[start:stop] == given[start:stop]:
                rows += range(start, stop)
            else:
                rows += [places.get(key) if len(places) == stop - start else None for key in own[start:stop]]
        found = [rows[token] for token in tokens]
        if None in found:
            raise ValueError("another patch changes the tokens' positions, so their rows cannot be told apart")
        return [row for row in found if row is not None]
