"""Copies made from decoded pixels and samples alone: an original carries its name and its whole graph."""

import tempfile
import threading
import wave
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from pathlib import Path

from screentest.media.decode import Clip, samples_of, sound
from screentest.media.encode import SAMPLE_RATE, write_mp4
from screentest.media.label import in_step, scaled, shrinking
from screentest.media.waveform import shown_pictures
from screentest.review.ballot import Showing

TYPES = {"both.mp4": "video/mp4", "left.wav": "audio/wav", "right.wav": "audio/wav"}


def _write_pictures(path: Path, *clips: Clip) -> None:
    """One stream, so that the two sides cannot drift apart."""
    columns = [(scaled(each, shrinking(*each.shape[:2])) for each in shown_pictures(clip)) for clip in clips]
    write_mp4(path, *in_step(clips, columns))


def _write_sound(path: Path, clip: Clip) -> None:
    with path.open("wb") as file, wave.open(file, "wb") as track:
        track.setparams((2, 2, SAMPLE_RATE, 0, "NONE", ""))
        for frame in sound(clip, SAMPLE_RATE, "stereo"):
            track.writeframes((samples_of(frame).T.clip(-1, 1) * 32767).astype("<i2").tobytes())


class Copies:
    """Each pair's are made when first asked for, and the next pair's while this one is watched."""

    def __init__(self, showings: list[Showing]) -> None:
        self._wanted = {showing.token: showings[index : index + 2] for index, showing in enumerate(showings)}
        self._folder = tempfile.TemporaryDirectory(prefix="screentest-review-", ignore_cleanup_errors=True)
        self._encoder = ThreadPoolExecutor(1)
        self._made: dict[Showing, Future[Path]] = {}
        self._lock = threading.Lock()

    def _make(self, showing: Showing) -> Path:
        folder = Path(self._folder.name, showing.token)
        folder.mkdir(parents=True, exist_ok=True)
        _write_pictures(folder / "both.mp4", showing.left.clip, showing.right.clip)
        _write_sound(folder / "left.wav", showing.left.clip)
        _write_sound(folder / "right.wav", showing.right.clip)
        return folder

    def _begin(self, showing: Showing) -> Future[Path]:
        made = self._made.get(showing)
        if made is None or (made.done() and made.exception()):
            self._made[showing] = self._encoder.submit(self._make, showing)
        return self._made[showing]

    def folder(self, token: str) -> Path | None:
        """Waits for the pair's copies. None for an unknown token, or once closed."""
        with self._lock:
            begun = [self._begin(showing) for showing in self._wanted.get(token, [])]
        try:
            return begun[0].result() if begun else None
        except CancelledError:
            return None

    def close(self) -> None:
        with self._lock:
            self._wanted = {}
        self._encoder.shutdown(cancel_futures=True)
        self._folder.cleanup()
