"""EXPERIMENT.md: free prose, under optional YAML front matter."""

import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

import yaml
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, WrapValidator

from screentest.errors import BadInput, suggestion
from screentest.experiment.limits import MAX_NESTING, MAX_PROSE_BYTES, MAX_RENDERS
from screentest.experiment.pack_name import pack_name
from screentest.experiment.pairing import fold
from screentest.experiment.seeds import is_seed_name
from screentest.store.files import read_text
from screentest.store.records import Environment

FORMAT = 1


def _compiles(pattern: str) -> str:
    try:
        re.compile(pattern)
    except (re.error, RecursionError, OverflowError) as error:
        raise ValueError(f"not a regular expression ({error}); put a backslash before ( [ * + ?") from error
    return pattern


def _seeds(value: object) -> int | list[int]:
    def number(item: object) -> int:
        if not isinstance(item, str) or not re.fullmatch(r"[0-9]{1,20}", item) or int(item) >= 2**64:
            raise ValueError("give a count such as 12, or a list of whole numbers from 0 up such as [1, 2, 3]")
        return int(item)

    seeds = [number(item) for item in value] if isinstance(value, list) else number(value)
    count = len(seeds) if isinstance(seeds, list) else seeds
    if not 1 <= count <= MAX_RENDERS:
        raise ValueError(f"{count:,} seeds; give at least 1, and stay within the limit of {MAX_RENDERS:,} renders")
    if isinstance(seeds, list) and len(set(seeds)) < count:
        raise ValueError("a seed is listed twice")
    return seeds


def _known_format(value: int) -> int:
    if value > FORMAT:
        raise ValueError(f"this screentest reads formats up to {FORMAT}; upgrade it")
    return value


_one_or_many = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
Text = Annotated[str, Field(min_length=1)]
Names = Annotated[list[Text], _one_or_many]
Patterns = Annotated[list[Annotated[Text, AfterValidator(_compiles)]], _one_or_many]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Evidence(Section):
    require: Patterns = []
    forbid: Patterns = []


def _spoken(text: str) -> str:
    if not any(map(str.isalnum, text)):
        raise ValueError("give the words that are spoken")
    return text


def _count(value: object) -> object:
    if not str(value).isdecimal():
        raise ValueError("give a count from 0 up; the words that are spoken go under `says`")
    return value


class Expected(Section):
    """Any other key is a kind of object, with its count."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Annotated[int, BeforeValidator(_count)]] = Field(init=False)
    says: Annotated[str, AfterValidator(_spoken)] | None = None

    @property
    def counts(self) -> dict[str, int]:
        return self.__pydantic_extra__


class SceneSettings(Section):
    expect: Expected = Expected()


class Claim(Section):
    scene: str | None = None
    metric: Text
    variant: Literal["higher", "lower", "no_worse", "equivalent"]
    margin: Annotated[float, Field(ge=0)] | None = None
    arm: str | None = None
    at: dict[str, str] = {}


def _distinct(values: list[str]) -> list[str]:
    if len(set(values)) < len(values):
        raise ValueError("a value is listed twice")
    return values


class Factor(Section):
    values: Annotated[Names, AfterValidator(_distinct)] = []
    variant: Annotated[Names, AfterValidator(_distinct)] = []

    @property
    def levels(self) -> list[str]:
        return self.variant or self.values


def _swept(factors: dict[str, Factor]) -> dict[str, Factor]:
    for selector, factor in factors.items():
        if "." not in selector or bool(factor.values) == bool(factor.variant):
            raise ValueError(f"write {selector} as `Class.input: [1, 2]`, or as `Class.input: {{variant: [1, 2]}}`")
        if is_seed_name(selector):
            raise ValueError(f"{selector} is a seed; list those under `seeds`")
    return factors


class Controls(Section):
    repeat: Annotated[int, Field(ge=0)] = 0


class References(Section):
    control: Literal["neutral", "blurred", "shuffled", "unrelated", "own"] = "neutral"
    unrelated: Names = []


def _plain_url(url: str) -> str:
    if re.search(r"^-|[\x00-\x1f]|^https?://[^/]*@|://[^/]*:[^/]*@", url, re.I):
        raise ValueError("give the pack's git URL, without a login")
    return url


def _commit(text: str) -> str:
    if not re.fullmatch(r"[0-9a-f]{7,64}", text, re.I):
        raise ValueError("give at least 7 digits of a commit; a branch or a tag can move")
    return text.lower()


Commit = Annotated[str, AfterValidator(_commit)]


class NeededPack(Section):
    url: Annotated[Text, AfterValidator(_plain_url)]
    commit: Commit | None = None

    @property
    def name(self) -> str:
        return pack_name(self.url)


class Declared(Section):
    """An environment that an arm must be rendered in."""

    label: Text | None = None
    comfyui: Text | None = None
    pytorch: Text | None = None
    device: Text | None = None
    arguments: Text | None = None
    commit: Commit | None = None
    """Of any of its node packs."""

    @property
    def facts(self) -> dict[str, str]:
        return self.model_dump(exclude_none=True)

    def fits(self, now: Environment) -> bool:
        actual = {
            "comfyui": now.comfyui_version,
            "pytorch": now.pytorch_version,
            "device": now.device,
            "arguments": " ".join(now.arguments),
        }
        # Whole words, so that 0.3 does not fit 0.30.0, nor --fast fit --fast-disk.
        patterns = {name: rf"(?<![\w.-]){re.escape(text)}(?![\w-])" for name, text in self.facts.items()}
        commits = (pack.commit or "" for pack in (now.packs or {}).values())
        if self.commit and not any(commit.startswith(self.commit) for commit in commits):
            return False
        return self.label in (None, now.label) and all(
            re.search(patterns[name], actual[name] or "", re.I) for name in patterns.keys() & actual
        )

    def __str__(self) -> str:
        return ", ".join(f"{name} {text}" for name, text in self.facts.items()) or "any other"


class Bounds(Section):
    min: float | None = None
    max: float | None = None

    @property
    def is_off(self) -> bool:
        return self.min is None and self.max is None


class BareMaximum(Bounds):
    """A gate that was written as one number."""


def _bounds(value: object, validate: Callable[[object], Bounds]) -> Bounds:
    if not isinstance(value, str):
        return validate(value)
    return Bounds() if value.lower() in ("off", "false", "no") else BareMaximum(max=validate({"max": value}).max)


def _from_text(key: str) -> BeforeValidator:
    """A short form that gives only this key's value."""
    return BeforeValidator(lambda value: value if isinstance(value, dict) else {key: value})


Gates = dict[str, Annotated[Bounds, WrapValidator(_bounds)]]
_identical = BeforeValidator(lambda value: {} if value == "identical" else value)


class FrontMatter(Section):
    format: Annotated[int, Field(ge=1), AfterValidator(_known_format)] = FORMAT
    title: str | None = None
    seeds: Annotated[int | list[int], BeforeValidator(_seeds)] | None = None
    fixed_seeds: Names = []
    varies: Names | None = None
    evidence: dict[str, Evidence] = {}
    scenes: dict[str, Annotated[SceneSettings, BeforeValidator(lambda value: value or {})]] = {}
    claims: list[Claim] = []
    gates: Gates = {}
    sweep: Annotated[dict[str, Annotated[Factor, _from_text("values")]], AfterValidator(_swept)] = {}
    controls: Controls = Controls()
    environments: dict[str, Annotated[Declared, _from_text("label")]] = {}
    golden: Annotated[Gates, _identical] | None = None
    perception: bool = False
    capture: dict[str, Annotated[Text, AfterValidator(_compiles)]] = {}
    clips: dict[str, Text] = {}
    references: Annotated[References, _from_text("control")] | None = None
    output: Text | None = None
    packs: list[Annotated[NeededPack, _from_text("url")]] = []

    def expected_in(self, scene: str) -> dict[str, int | str]:
        found = (each.expect for name, each in self.scenes.items() if fold(name) == fold(scene))
        return next(found, Expected()).model_dump(exclude_none=True)


class _TextLoader(yaml.SafeLoader):
    """Leaves scalars as text for pydantic to type: to YAML, an arm named `off` is false and seed 010 is 8."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith(":null")]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def _refuse_excess(text: str) -> None:
    depth = 0
    for event in yaml.parse(text, _TextLoader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if isinstance(event, yaml.AliasEvent):  # a few lines of them can expand without bound
            problem = "aliases are not supported; quote text that starts with *"
        elif getattr(event, "tag", None):
            problem = "tags are not supported; quote text that starts with !"
        elif depth > MAX_NESTING:
            problem = f"nested deeper than the limit of {MAX_NESTING} levels"
        else:
            continue
        raise yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)  # type: ignore[arg-type]


def _problem(error: Any) -> str:
    where = ".".join(map(str, error["loc"]))
    if error["type"] != "extra_forbidden":
        wanted = "give keys and values, such as {name: value}" if error["type"] == "model_type" else error["msg"]
        return f"{where}: {wanted.removeprefix('Value error, ')}."
    sections: dict[str, type[Section]] = {
        "evidence": Evidence,
        "scenes": SceneSettings,
        "claims": Claim,
        "gates": Bounds,
        "golden": Bounds,
        "packs": NeededPack,
        "references": References,
        "sweep": Factor,
        "controls": Controls,
        "environments": Declared,
    }
    known = sections.get(error["loc"][0], FrontMatter).model_fields
    return f"{where}: unknown key.{suggestion(str(error['loc'][-1]), known) or ' Keys: ' + ', '.join(known) + '.'}"


@dataclass(frozen=True)
class Page:
    settings: FrontMatter
    prose: str
    objections: Sequence[str] = ()
    """Each stops new renders. Results that are stored under such a page still open, with a mark."""


def read_experiment_md(path: Path) -> Page:
    return parse_experiment_md(read_text(path, MAX_PROSE_BYTES), path)


def parse_experiment_md(text: str, path: Path | str) -> Page:
    opening = re.match(r"\s*---[ \t]*\n", text)
    if not opening:
        return Page(FrontMatter(), text)
    rest = text[opening.end() :]
    closing = re.search(r"^(---|\.\.\.)[ \t]*$\n?", rest, re.M)
    if not closing:
        if re.search(rf"^({'|'.join(FrontMatter.model_fields)}):", rest, re.M):
            raise BadInput(f"{path}: the front matter is never closed. End it with a line of three dashes.")
        return Page(FrontMatter(), text)
    header = rest[: closing.start()]
    try:
        _refuse_excess(header)
        data = yaml.load(header, _TextLoader) or {}
    except (yaml.YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        line = f" line {mark.line + 1 + opening.group().count(chr(10))}:" if mark else ""
        problem = getattr(error, "problem", None) or error
        raise BadInput(
            f"{path}:{line} the front matter is not valid YAML: {problem}. Put text that holds : or # in quotes."
        ) from error
    if not isinstance(data, dict):
        raise BadInput(f"{path}: the front matter must be keys and values, such as `seeds: 12`.")
    try:
        given = {key: value for key, value in data.items() if value is not None or key not in FrontMatter.model_fields}
        return Page(FrontMatter.model_validate(given), rest[closing.end() :])
    except ValidationError as error:
        raise BadInput(*(f"{path}: {_problem(each)}" for each in error.errors())) from error


def title_of(settings: FrontMatter, prose: str) -> str | None:
    heading = re.match(r"\s*# +(.+)", prose)
    return settings.title or (heading[1].strip() if heading else None)
