"""Folders of finished clips as the arms of an experiment, paired by their files' names."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from screentest.errors import BadInput, Problems
from screentest.experiment.pairing import BASELINE, UNNAMED_SCENE, fold

_SUFFIXES = (".mp4", ".mov", ".mkv", ".webm", ".avi", ".gif", ".webp")
_SOUND_SUFFIXES = (".flac", ".mp3", ".opus", ".ogg", ".wav", ".m4a", ".aac")
_WITH_SOUND = "-audio"  # Video Helper Suite saves a clip twice, the first time silent


@dataclass(frozen=True)
class Take:
    """One scene at one seed."""

    scene: str
    seed: int | None
    name: str
    clips: dict[str, Path]
    """By arm. An arm that lacks this take is left out."""


def _parsed(path: Path, *arm_words: str) -> tuple[str, int | None, str]:
    """`crowd_sparse_seed7_00001_.mp4` is the scene crowd at seed 7. With no number, the name tells takes apart."""
    stem = fold(path.stem).removesuffix(_WITH_SOUND)
    if words := "|".join(re.escape(fold(word)) for word in arm_words):
        stem = re.sub(rf"(.*)(?<![^\W_])(?:{words})(?![^\W_])", r"\1", stem)  # the last, as in SCENE_ARM
    found = re.match(r"(.*?)seed[\W_]*([0-9]{1,20})", stem) or re.match(r"(.*?)([0-9]{1,20})[\W_]*$", stem)
    scene, name = (re.sub(r"[\W_]+", "_", text).strip("_") for text in (found[1] if found else "", stem))
    return scene or UNNAMED_SCENE, int(found[2]) if found else None, "" if found else name


def _files_in(folder: Path, suffixes: Collection[str]) -> list[Path]:
    files = sorted(folder.iterdir()) if folder.is_dir() else []
    clips = {f for f in files if f.suffix.lower() in suffixes and not f.name.startswith(".")}
    return sorted(f for f in clips if f.with_stem(f.stem + _WITH_SOUND) not in clips)


def _clips_in(folders: Mapping[str, Path]) -> dict[str, list[Path]]:
    """Beside videos, a sound file may be an input or a track. It counts if it is a take that another arm has too."""

    def takes(arm: str, paths: Iterable[Path]) -> set[tuple[str, int | None, str]]:
        return {key for path in paths for key in (_parsed(path), _parsed(path, arm, folders[arm].resolve().name))}

    videos = {arm: _files_in(folder, _SUFFIXES) for arm, folder in folders.items()}
    sounds = {arm: _files_in(folder, _SOUND_SUFFIXES) for arm, folder in folders.items()}
    clips = {}
    for arm in folders:
        own = takes(arm, videos[arm])
        others = {key for other in folders if other != arm for key in takes(other, videos[other] + sounds[other])}
        heard = (f for f in sounds[arm] if not own or (takes(arm, [f]) & others and not takes(arm, [f]) & own))
        clips[arm] = sorted([*videos[arm], *heard])
    return clips


def read_takes(folders: Mapping[str, Path]) -> list[Take]:
    problems = Problems()
    if BASELINE not in folders or len(folders) < 2:
        raise BadInput("clips: give a folder for baseline, and one for each variant.")
    takes: dict[tuple[str, int | None, str], Take] = {}
    clips = _clips_in(folders)
    # What the baseline's folder shares with another names no arm: new_york.mp4 may lie in old/ and in new/.
    others = {_parsed(path) for arm, paths in clips.items() if arm != BASELINE for path in paths}
    shared = others.intersection(map(_parsed, clips[BASELINE]))
    for arm, folder in folders.items():
        if not clips[arm]:
            problems.append(f"{folder}: this is not a folder with clips in it.")
        for path in clips[arm]:
            key = _parsed(path) if _parsed(path) in shared else _parsed(path, arm, folder.resolve().name)
            take = takes.setdefault(key, Take(*key, {}))
            if (twin := take.clips.setdefault(arm, path)) != path:
                problems.append(f"{path}: {twin.name} is the same scene and seed. Rename or remove one.")
    problems.raise_if_any()
    if not any(BASELINE in take.clips and len(take.clips) > 1 for take in takes.values()):
        raise BadInput(f"No clip in {folders[BASELINE]} has a namesake in the other folder. Name them SCENE_seedN.mp4.")
    return sorted(takes.values(), key=lambda take: (take.scene, take.seed or 0, take.name))
