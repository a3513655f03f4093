"""The settings that the front matter of EXPERIMENT.md can hold."""

import re
from collections.abc import Callable
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, WrapValidator, model_validator

from screentest.experiment.budget import Budget, parse_budget
from screentest.experiment.edits import written
from screentest.experiment.pack_name import pack_name
from screentest.experiment.pairing import fold
from screentest.experiment.seeds import is_seed_name
from screentest.experiment.spelling import count_or_seeds, keyword, number_or_percentage
from screentest.store.records import Environment
from screentest.verdict.statistics import MAX_SEEDS

FORMAT = 1
USUAL_UP_TO = 20
SCREEN_UNITS = 2
"""A search screens on this many seeds, and confirms on those after them."""


def _compiles(pattern: str) -> str:
    try:
        re.compile(pattern)
    except (re.error, RecursionError, OverflowError) as error:
        raise ValueError(f"not a regular expression ({error}); put a backslash before ( [ * + ?") from error
    return pattern


def _known_format(value: int) -> int:
    if value > FORMAT:
        raise ValueError(f"this screentest reads formats up to {FORMAT}; upgrade it")
    return value


_one_or_many = BeforeValidator(lambda value: [value] if isinstance(value, str | dict) else value)
_any_spelling = BeforeValidator(keyword)
_or_percentage = WrapValidator(number_or_percentage)
Text = Annotated[str, Field(min_length=1)]
Names = Annotated[list[Text], _one_or_many]
Patterns = Annotated[list[Annotated[Text, AfterValidator(_compiles)]], _one_or_many]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _with_keys_as_declared(cls, given: object) -> object:
        if not isinstance(given, dict):
            return given
        spelt = {}
        for key, value in given.items():
            name = keyword(key) if keyword(key) in cls.model_fields else key
            if name in spelt:
                raise ValueError(f"{name} is given twice")
            spelt[name] = value
        return spelt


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


def _dotted(given: object) -> object:
    """`Class: {input: value}` is `Class.input: value`."""
    if not isinstance(given, dict):
        raise ValueError('give inputs and their values, such as {CLIPTextEncode.text: "A harbour at dawn"}')
    flat: dict[str, object] = {}
    for key, value in given.items():
        if value is None:
            raise ValueError(f"`{key}` has no value; put a space after each colon, and text with a comma in quotes")
        inner = _dotted(value) if value and isinstance(value, dict) else None
        flat |= {f"{key}.{name}": each for name, each in inner.items()} if isinstance(inner, dict) else {key: value}
    return flat


class SceneSettings(Section):
    expect: Expected = Expected()
    set: Annotated[dict[str, str], BeforeValidator(_dotted)] = {}


class NewNode(Section):
    class_type: Text = Field(alias="class")
    title: Text | None = None
    inputs: Annotated[dict[str, Any], AfterValidator(written.valued_inputs)] = {}


class Insert(NewNode):
    after: Text


class Replace(NewNode):
    node: Text


class Edit(Section):
    """Exactly one of these is given."""

    insert: Annotated[Insert, BeforeValidator(written.insert_keys)] | None = None
    bypass: Annotated[Text, BeforeValidator(written.bypassed_name)] | None = None
    set: Annotated[dict[str, Any], BeforeValidator(_dotted)] | None = None
    replace: Annotated[Replace, BeforeValidator(written.replace_keys)] | None = None

    @property
    def kind(self) -> str:
        return next(iter(self.model_fields_set))


Edits = Annotated[list[Edit], BeforeValidator(written.edit_list)]


class Prompts(Section):
    file: Text
    input: Text | None = None


def _prompts(value: object) -> object:
    if isinstance(value, list):
        raise ValueError("give a file with a prompt on each line, such as {file: prompts.txt}")
    return value if isinstance(value, dict) else {"file": value}


def _unit(value: object) -> object:
    word = str(keyword(value)).removesuffix("s")
    return "scene" if word == "prompt" else word


class UpTo(Section):
    up_to: Annotated[int, Field(ge=1, le=MAX_SEEDS)]


def _seeds(value: object) -> int | list[int] | UpTo:
    if isinstance(value, dict) and list(value.values()) == [None]:  # YAML reads {up_to:20} as one key.
        value = str(*value) if re.search(r"\d", str(*value)) else value
    if isinstance(value, str) and (found := re.fullmatch(r"up[ _-]?to *[:=]? *(\d+)( seeds)?", value, re.I)):
        value = {"up_to": found[1]}
    return UpTo.model_validate(value) if isinstance(value, dict) else count_or_seeds(value)


class Find(Section):
    lowest: Text | None = None
    highest: Text | None = None

    @model_validator(mode="after")
    def _has_one_aim(self) -> "Find":
        if bool(self.lowest) == bool(self.highest):
            raise ValueError("give one aim, such as {lowest: time.total_s}")
        return self

    @property
    def metric(self) -> str:
        return self.lowest or self.highest or ""


def _aim(value: object) -> object:
    if isinstance(value, dict) and list(value.values()) == [None]:  # YAML reads {lowest:ssim} as one key.
        value = str(*value)
    if isinstance(value, dict):
        return value
    found = re.fullmatch(r"(lowest|highest)[: ]+(\S+)", str(value), re.I)
    return {found[1]: found[2]} if found else {}


def _share(share: float) -> float:
    if not 0 < share < 1:
        raise ValueError("give a share between 0 and 1, such as 0.8 or 80%; no number of seeds can show 100%")
    return share


class Claim(Section):
    scene: str | None = None
    metric: Text
    variant: Annotated[Literal["higher", "lower", "no_worse", "equivalent"], _any_spelling]
    margin: Annotated[float, Field(ge=0), _or_percentage] | None = None
    share: Annotated[float, _or_percentage, AfterValidator(_share)] | None = None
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
    control: Annotated[Literal["neutral", "blurred", "shuffled", "unrelated", "own"], _any_spelling] = "neutral"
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
    min: Annotated[float, _or_percentage] | None = None
    max: Annotated[float, _or_percentage] | None = None

    @property
    def is_off(self) -> bool:
        return self.min is None and self.max is None


class BareMaximum(Bounds):
    """A gate that was written as one number."""


GATE_FORMS = "a maximum such as 0, bounds such as {min: 0.9}, or `off` for no gate"
UNCLEAR_OFF = ("no", "false")
"""These may as well mean that none is allowed. They are read as `off` for stored results, and refused for new ones."""


def _bounds(value: object, validate: Callable[[object], Bounds]) -> Bounds:
    if isinstance(value, dict):
        return validate(value)
    if keyword(value) in ("off", *UNCLEAR_OFF):
        return Bounds()
    if not (isinstance(value, str) and re.match(r"\s*[-+.0-9]", value)):
        raise ValueError(f"give {GATE_FORMS}")
    return BareMaximum.model_construct(max=validate({"max": value}).max)


def _from_text(key: str) -> BeforeValidator:
    """A short form that gives only this key's value."""
    return BeforeValidator(lambda value: value if isinstance(value, dict) else {key: value})


Gates = dict[str, Annotated[Bounds, WrapValidator(_bounds)]]
_identical = BeforeValidator(lambda value: {} if keyword(value) == "identical" else value)


class FrontMatter(Section):
    format: Annotated[int, Field(ge=1), AfterValidator(_known_format)] = FORMAT
    title: str | None = None
    seeds: Annotated[int | list[int] | UpTo, BeforeValidator(_seeds)] | None = None
    unit: Annotated[Literal["seed", "scene"], BeforeValidator(_unit)] = "seed"
    budget: Annotated[Budget, BeforeValidator(parse_budget)] | None = None
    find: Annotated[Find, BeforeValidator(_aim)] | None = None
    prompts: Annotated[Prompts, BeforeValidator(_prompts)] | None = None
    fixed_seeds: Names = []
    varies: Names | None = None
    arms: Annotated[dict[str, Edits], BeforeValidator(written.named_arms)] = {}
    evidence: dict[str, Evidence] = {}
    scenes: dict[str, Annotated[SceneSettings, BeforeValidator(lambda value: value or {})]] = {}
    claims: Annotated[list[Claim], _one_or_many] = []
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
    packs: Annotated[list[Annotated[NeededPack, _from_text("url")]], _one_or_many] = []

    @property
    def stops_early(self) -> bool:
        return isinstance(self.seeds, UpTo) or bool(self.find)

    @property
    def seed_count(self) -> int:
        """This is how many a scene has at most, where seeds are the sample."""
        if isinstance(self.seeds, list):
            return len(self.seeds)
        most = self.seeds.up_to if isinstance(self.seeds, UpTo) else self.seeds
        return SCREEN_UNITS + (most or USUAL_UP_TO) if self.find else most or 1

    @property
    def seeds_per_scene(self) -> int:
        is_one_each = self.unit == "scene" and (self.stops_early or isinstance(self.seeds, list))
        return 1 if is_one_each else self.seed_count

    def expected_in(self, scene: str) -> dict[str, int | str]:
        found = (each.expect for name, each in self.scenes.items() if fold(name) == fold(scene))
        return next(found, Expected()).model_dump(exclude_none=True)


def title_of(settings: FrontMatter, prose: str) -> str | None:
    heading = re.match(r"\s*# +(.+)", prose)
    return settings.title or (heading[1].strip() if heading else None)
