"""Follows a pipeline's steps in the order they run, with the artifacts and local vars that each would have."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, TypeVar

from screentest.concourse.documents import Text, YamlMap, texts
from screentest.concourse.lab_files import LabFiles
from screentest.concourse.layout import TEMPLATE, VARS
from screentest.concourse.secrets import sounds_secret
from screentest.concourse.variables import LOCAL, SECRET, UNKNOWN, Var, interpolate, is_known, static
from screentest.errors import BadInput, suggestion

Shape = TypeVar("Shape")
Contents = Literal["main", "branch list", "unknown"]
_HOOKS = ("on_success", "on_failure", "on_abort", "on_error", "ensure")  # from the innermost out
_CONTAINER_KEYS = ("platform", "image_resource", "rootfs_uri", "container_limits")
_TASK_KEYS = (*_CONTAINER_KEYS, "params", "run", "inputs", "outputs", "caches")
_FOLDER_PARAMS = {"screentest": "store", "pool": "release", "git": "repository"}  # of a put, by resource type
_BRANCH_FILES = ["branches.json", "instances.json", "stalled.json"]
_SHAPES: dict[type, str] = {YamlMap: "keys and values", list: "a list", Text: "text"}


@dataclass
class Scope:
    artifacts: dict[str, Contents] = field(default_factory=dict)
    """It holds UNKNOWN once a task could not be read, so that its outputs are not missed in turn."""
    local_vars: dict[str, object] = field(default_factory=dict)
    in_try: bool = False

    def inner(self) -> "Scope":
        return Scope(dict(self.artifacts), dict(self.local_vars), self.in_try)


class Steps:
    def __init__(self, lab: LabFiles, path: Path, config: YamlMap) -> None:
        """`config` has its static vars pasted in."""
        self.lab, self.path, self.config = lab, path, config
        self.resources, self.var_sources = self._by_name("resources"), self._by_name("var_sources")
        self.job = ""

    def check(self) -> None:
        self._resolve(self.config.without("jobs"), Scope())
        types = self._by_name("resource_types")
        for resource in self.resources.values():
            if resource.get("type") == "screentest" and "screentest" not in types:
                self._say(resource.at("type"), "no resource type is named screentest. Add it to resource_types")
        if not (jobs := self._tables(self.config, "jobs")):
            self._say(self.config.place, "this pipeline has no jobs. List them under `jobs`")
        for job in jobs:
            self.job, scope = str(job.get("name")), Scope()
            self._resolve(job.without("plan", *_HOOKS), scope)
            self._in_turn(self._tables(job, "plan"), scope)
            self._hooks(job, scope)

    def _say(self, place: str, problem: str) -> None:
        self.lab.problems.append(f"{place}: {problem}.")

    def _get(self, table: YamlMap, key: str, shape: type[Shape]) -> Shape | None:
        if isinstance(value := table.get(key), shape):
            return value
        if key in table and (value is not None or shape is Text):
            self._say(table.at(key), f"{key} must be {_SHAPES[shape]}")
        return None

    def _table(self, table: YamlMap, key: str) -> YamlMap:
        return self._get(table, key, YamlMap) or YamlMap({}, table.place)

    def _items(self, table: YamlMap, key: str, shape: type[Shape]) -> list[Shape]:
        items = self._get(table, key, list) or []
        if not all(isinstance(item, shape) for item in items):
            self._say(table.at(key), f"each item of {key} must be {_SHAPES[shape]}")
        return [item for item in items if isinstance(item, shape)]

    def _tables(self, table: YamlMap, key: str) -> list[YamlMap]:
        return self._items(table, key, YamlMap)

    def _by_name(self, key: str) -> dict[str, YamlMap]:
        return {str(item.get("name")): item for item in self._tables(self.config, key)}

    def _resolve(self, node: object, scope: Scope, in_task_file: bool = False) -> Any:
        """Paste in the vars as when a step runs: each must have a value now."""

        def look_up(var: Var) -> object:
            if var.source == LOCAL and var.path in scope.local_vars:
                return scope.local_vars[var.path]
            if var.source in self.var_sources or (not var.source and var.path in self.lab.secrets):
                return SECRET
            raise BadInput(self._advice(var, scope, in_task_file))

        return interpolate(node, look_up, self.lab.problems)

    def _advice(self, var: Var, scope: Scope, in_task_file: bool) -> str:
        if var.source == LOCAL:
            where = f"at this point of the job {self.job}" if self.job else "outside a job"
            return f"is not set {where}. Use it after its load_var, or inside its across"
        if var.source:
            return f"names the source {var.source}, which var_sources lacks. Add it there"
        if var.path in scope.local_vars:
            return f"is supplied by nothing. Write ((.:{var.path})) for the local var"
        if var.path in self.lab.values:
            if in_task_file:
                return f"is supplied by nothing: {VARS} never reaches a task file. Pass it in the step's params or vars"
            return f"is supplied by nothing here. Name {VARS} in set_pipeline's var_files, and use no var inside it"
        fix = f"Give it a value in {VARS}" + (" and pass it in the step's vars" if in_task_file else "")
        return (
            f"is supplied by nothing.{suggestion(var.path, map(str, [*self.lab.values, *self.lab.secrets]))} "
            f"{fix} or, if the credential manager holds it, list it under `secrets` in that file"
        )

    def _has(self, scope: Scope, name: str, place: str) -> bool:
        if name not in scope.artifacts and UNKNOWN not in scope.artifacts and is_known(name):
            self._say(
                place,
                f"the input {name} is missing at this point of the job {self.job}.{suggestion(name, scope.artifacts)} "
                "Add a step that makes it before this one: not beside it in in_parallel, nor inside an earlier across",
            )
        return name in scope.artifacts

    def _locate(self, file: Text | None, step: YamlMap, scope: Scope, must_read: bool = True) -> Path | None:
        """Find where ARTIFACT/PATH lies in the lab's repository."""
        artifact, _, rest = (file or "").partition("/")
        if not file or not (rest or not is_known(file)):
            self._say(file.place if file else step.place, "this step needs a file, named as ARTIFACT/PATH")
        elif self._has(scope, artifact, file.place) and is_known(file):
            contents, path = scope.artifacts[artifact], self.lab.folder / rest.lstrip("/")
            if contents == "main" and ".." not in Path(rest).parts and path.is_file():
                return path
            if contents == "main" or (contents == "branch list" and rest not in _BRANCH_FILES):
                names = [p.name for p in path.parent.glob("*")] if contents == "main" else _BRANCH_FILES
                self._say(file.place, f"{file} does not exist.{suggestion(path.name, names)} Add it, or mend the name")
            elif must_read:
                self._say(
                    file.place,
                    f"{file} does not come from the main branch, so it cannot be checked or trusted. Keep it on main",
                )
        return None

    def _in_turn(self, steps: list[YamlMap], scope: Scope) -> None:
        for step in steps:
            self._step(step, scope)

    def _hooks(self, step: YamlMap, scope: Scope) -> None:
        for hook in _HOOKS:
            if body := self._get(step, hook, YamlMap):
                self._step(body, scope if hook in ("on_success", "ensure") else scope.inner())

    def _step(self, step: YamlMap, scope: Scope) -> None:
        self.lab.count_step()
        core = step.without(*_HOOKS)
        kinds: dict[str, Callable[[YamlMap, Scope], None]] = {  # in the order that Concourse looks for them
            "across": self._across,
            "task": self._task,
            "put": self._put,
            "get": self._fetch,
            "set_pipeline": self._set_pipeline,
            "load_var": self._load_var,
            "try": self._try,
            "do": lambda step, scope: self._in_turn(self._tables(step, "do"), scope),
            "in_parallel": self._in_parallel,
        }
        if (kind := next((kind for kind in kinds if kind in core), None)) is None:
            self._say(step.place, f"this is no step. Give it one of the keys {', '.join(kinds)}")
        elif kind == "across":
            self._across(core, scope)
        elif kind in ("try", "do", "in_parallel"):
            self._resolve(core.without(kind), scope)
            kinds[kind](core, scope)
        else:
            kinds[kind](self._resolve(core, scope), scope)
        self._hooks(step, scope)

    def _try(self, step: YamlMap, scope: Scope) -> None:
        self._step(self._table(step, "try"), replace(scope, in_try=True))

    def _in_parallel(self, step: YamlMap, scope: Scope) -> None:
        body = step["in_parallel"]
        steps = self._tables(body, "steps") if isinstance(body, YamlMap) else self._tables(step, "in_parallel")
        before = scope.inner()
        for each in steps:
            self._step(each, own := before.inner())
            scope.artifacts.update(own.artifacts.items() - before.artifacts.items())
            scope.local_vars.update(own.local_vars)

    def _across(self, step: YamlMap, scope: Scope) -> None:
        axes = {str(axis.get("var")): axis.get("values") for axis in self._resolve(self._tables(step, "across"), scope)}
        # Every value is tried, though not every combination.
        lists = {
            var: v if isinstance(v, list) and v else [SECRET if v == SECRET else UNKNOWN] for var, v in axes.items()
        }
        for turn in range(max(map(len, lists.values()), default=1)):
            inner = scope.inner()
            inner.local_vars.update({var: values[turn % len(values)] for var, values in lists.items()})
            self._step(step.without("across"), inner)

    def _load_var(self, step: YamlMap, scope: Scope) -> None:
        self._locate(self._get(step, "file", Text), step, scope, must_read=False)
        scope.local_vars[str(step["load_var"])] = UNKNOWN

    def _resource(self, step: YamlMap, kind: str) -> YamlMap:
        key = "resource" if step.get("resource") else kind
        if (name := str(step[key])) not in self.resources and is_known(name):
            self._say(
                step.at(key), f"no resource is named {name}.{suggestion(name, self.resources)} Add it to resources"
            )
        return self.resources.get(name) or YamlMap({}, step.place)

    def _fetch(self, step: YamlMap, scope: Scope, kind: str = "get") -> None:
        resource = self._resource(step, kind)
        source = self._table(resource, "source")
        contents: Contents = "unknown"
        if not resource or (
            resource.get("type") == "git" and self.lab.is_main(source.get("uri"), source.get("branch"))
        ):
            contents = "main"
        elif resource.get("type") == "screentest" and source.get("kind") == "branches":
            contents = "branch list"
        scope.artifacts[str(step[kind])] = contents

    def _put(self, step: YamlMap, scope: Scope) -> None:
        listed = None if step.get("inputs") in (None, "all", "detect") else self._items(step, "inputs", Text)
        for name in listed or ():
            self._has(scope, name, name.place)
        param = _FOLDER_PARAMS.get(str(self._resource(step, "put").get("type")), "")
        if folder := self._get(self._table(step, "params"), param, Text):
            artifact = folder.removeprefix("./").partition("/")[0]
            if self._has(scope, artifact, folder.place) and listed is not None and artifact not in listed:
                self._say(folder.place, f"the input {artifact} is missing from this put. Add it to `inputs`")
        if not step.get("no_get"):
            self._fetch(step, scope, "put")

    def _task_config(self, step: YamlMap, scope: Scope) -> YamlMap | None:
        if "config" in step:
            return self._get(step, "config", YamlMap)
        path = self._locate(self._get(step, "file", Text), step, scope)
        if (config := self.lab.read(path) if path else None) is None:
            return None
        config = interpolate(config, static(self._table(step, "vars")), self.lab.problems)
        self.lab.refuse_secrets(config)
        kept = self._table(config, "params").without(*self._table(step, "params"))  # the step's params win
        self._resolve(kept, scope, in_task_file=True)
        resolved: YamlMap = self._resolve(config.without("params"), scope, in_task_file=True)
        return resolved

    def _task(self, step: YamlMap, scope: Scope) -> None:
        if image := self._get(step, "image", Text):
            self._has(scope, image, image.place)
        if (config := self._task_config(step, scope)) is None:
            scope.artifacts[UNKNOWN] = "unknown"
            return
        for key in config.without(*_TASK_KEYS):
            self._say(config.at(key), f"a task has no key {key}.{suggestion(str(key), _TASK_KEYS)} Remove or mend it")
        if not config.get("platform"):
            self._say(config.place, "this task has no platform. Add `platform: linux`")
        elif config["platform"] == "linux" and not (image or config.get("image_resource") or config.get("rootfs_uri")):
            self._say(step.place, f"the task {step['task']} has no image. Add `image: image`")
        for item in self._tables(config, "inputs"):
            if not item.get("optional"):
                name = str(item.get("name"))
                self._has(
                    scope, str(self._table(step, "input_mapping").get(name, name)), f"{step.place}, for {item.place}"
                )
        for item in self._tables(config, "outputs"):
            name = str(item.get("name"))
            scope.artifacts.setdefault(str(self._table(step, "output_mapping").get(name, name)), "unknown")

    def _set_pipeline(self, step: YamlMap, scope: Scope) -> None:
        place = step.at("set_pipeline")
        if self.path == self.lab.folder / TEMPLATE:
            self._say(place, "an instance that runs set_pipeline loses its vars and its parent. Remove this step")
            return
        if scope.in_try:
            self._say(place, "`try` hides a failed set_pipeline, and Concourse then archives the instance. Remove it")
        given: dict[Any, Any] = {}
        for key in ("vars", "instance_vars"):  # the second wins
            for name, value in (passed := self._table(step, key)).items():
                given[name] = value
                if name in self.lab.secrets or sounds_secret(name) or any(SECRET in text for text in texts(value)):
                    given[name] = SECRET
                    self._say(
                        passed.at(name),
                        f"{name} passes a secret through set_pipeline, which bakes it into every instance. Remove it "
                        f"here, and list it under `secrets` in {VARS}: the instance looks it up when it runs",
                    )
        for file in self._items(step, "var_files", Text):
            if path := self._locate(file, step, scope):
                given = {**self.lab.read_var_file(path), **given}  # the first file wins
        if path := self._locate(self._get(step, "file", Text), step, scope):
            follow_pipeline(self.lab, path, given)


def follow_pipeline(lab: LabFiles, path: Path, given: Mapping[Any, Any]) -> None:
    if (path, frozenset(given)) not in lab.followed and (config := lab.read(path)) is not None:
        lab.followed.add((path, frozenset(given)))  # A pipeline may set itself.
        config = interpolate(config, static(given), lab.problems)
        lab.refuse_secrets(config)
        Steps(lab, path, config).check()
