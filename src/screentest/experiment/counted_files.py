"""Which of the JSON files in an experiment's folder are its workflows."""

from collections.abc import Iterator
from pathlib import Path

from screentest.errors import Problems
from screentest.experiment.design import Design
from screentest.experiment.pairing import SUFFIX, fold, is_export, json_files, pair_files, stem_of
from screentest.experiment.workflow_file import format_of

_MAKE_VARIANTS = {"arms", "sweep", "environments", "references", "controls"}


def _suffice(exports: list[Path], design: Design) -> bool:
    if not exports:
        return False
    scenes = pair_files(design.folder, exports, (), Problems())
    has_all_baselines = len({file for arms in scenes.values() for file in arms.values()}) == len(exports)
    settings = design.settings
    needs_variant_file = bool(settings.claims) and _MAKE_VARIANTS.isdisjoint(settings.model_fields_set)
    return has_all_baselines and not (needs_variant_file and all(len(arms) == 1 for arms in scenes.values()))


def _without_export(folder: Path) -> list[Path]:
    files = json_files(folder)
    exported = {fold(stem_of(file)) for file in files if is_export(file)}
    return [file for file in files if fold(stem_of(file)) not in exported]


def counted_files(design: Design) -> list[Path]:
    """People keep the editor's files beside their exports, so those count only where the exports do not suffice."""
    exports = list(filter(is_export, json_files(design.folder)))
    if _suffice(exports, design):
        return exports
    # A broken file counts, so that it is refused and no arm goes missing.
    return sorted([*exports, *(file for file in _without_export(design.folder) if format_of(file) != "other")])


def overlooked_files(design: Design) -> Iterator[str]:
    """These were probably meant to count, and do not."""
    counted, unexported = counted_files(design), _without_export(design.folder)
    for path in (path for path in json_files(design.folder) if path not in counted):
        if (format := format_of(path)) == "api" or (format == "editor" and path in unexported):
            yield f"{path} is a workflow, but is left out. To render it, name it SCENE_ARM{SUFFIX}."
