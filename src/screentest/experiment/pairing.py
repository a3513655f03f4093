"""Sorts an experiment's workflow files into scenes and arms by their names."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable
from pathlib import Path

from screentest.errors import BadInput, Problems

BASELINE = "baseline"
SUFFIX = ".api.json"
UNNAMED_SCENE = "main"


def fold(name: str) -> str:
    """A name as it is compared: file systems differ on letter case and on how accents are stored."""
    return unicodedata.normalize("NFC", name).casefold()


def find_child(folder: Path, name: str) -> Path | None:
    if not folder.is_dir():
        return None
    matches = sorted(child for child in folder.iterdir() if fold(child.name) == fold(name))
    return next((child for child in matches if child.name == name), matches[0] if matches else None)


def json_files(folder: Path) -> list[Path]:
    folders = [folder, *filter(None, [find_child(folder, "workflows")])]
    files = (child for place in folders if place.is_dir() for child in place.iterdir())
    return sorted(file for file in files if fold(file.name).endswith(".json") and not file.name.startswith("."))


def is_export(path: Path) -> bool:
    return fold(path.name).endswith(SUFFIX)


def stem_of(path: Path) -> str:
    return re.sub(r"(\.(api|ui))?\.json$", "", unicodedata.normalize("NFC", path.name), flags=re.I)


def _words(path: Path) -> tuple[str, ...]:
    return tuple(stem_of(path).split("_"))


def _folded(words: Iterable[str]) -> tuple[str, ...]:
    return tuple(map(fold, words))


def _scene_names(stems: Collection[tuple[str, ...]], declared: Collection[str]) -> dict[tuple[str, ...], str]:
    """The stem's last word, or a longer ending where front matter names one or two stems would clash."""
    declared = {fold(name) for name in declared}
    lengths = {
        stem: max((n for n in range(1, len(stem) + 1) if fold("_".join(stem[-n:])) in declared), default=1)
        for stem in stems
    }
    while True:
        names = {stem: "_".join(stem[-length:]) or UNNAMED_SCENE for stem, length in lengths.items()}
        counts = Counter(map(fold, names.values()))
        clashing = [stem for stem in stems if counts[fold(names[stem])] > 1 and lengths[stem] < len(stem)]
        if not clashing:
            return names
        for stem in clashing:
            lengths[stem] += 1


def pair_files(
    folder: Path, files: Collection[Path], declared_scenes: Collection[str], problems: Problems
) -> dict[str, dict[str, Path]]:
    """For each scene, the file of each arm, the baseline first."""
    if not files:
        raise BadInput(
            f"{folder}: no workflows. Save them from the editor as SCENE_baseline.json and SCENE_ARM.json, or export "
            f"them as SCENE_baseline{SUFFIX} and SCENE_ARM{SUFFIX}, here or in workflows/."
        )
    stems = {_folded(words[:-1]): words[:-1] for words in map(_words, files) if fold(words[-1]) == BASELINE}
    names = _scene_names(stems.values(), declared_scenes)
    scenes: dict[str, dict[str, Path]] = {name: {} for name in names.values()}
    for file in sorted(files, key=lambda file: fold(_words(file)[-1]) != BASELINE):
        words = _words(file)
        stem = next((words[:n] for n in reversed(range(len(words))) if _folded(words[:n]) in stems), None)
        if stem is None:
            wanted = "_".join([*words[:-1], BASELINE]) + SUFFIX
            problems.append(f"{file}: no baseline goes with this file. Add {wanted}, or rename this one.")
            continue
        arm = "_".join(words[len(stem) :])
        arms = scenes[names[stems[_folded(stem)]]]
        if twin := next((path for name, path in arms.items() if fold(name) == fold(arm)), None):
            problems.append(f"{file}: {twin} is already arm {arm} of this scene. Rename or remove one.")
        elif not arm:
            problems.append(f"{file}: the name lacks an arm. Name it SCENE_ARM{SUFFIX}.")
        else:
            arms[BASELINE if fold(arm) == BASELINE else arm] = file
    return scenes
