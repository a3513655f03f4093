import shutil
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from screentest.concourse.variables import Var, find_vars, parse_var
from screentest.errors import BadInput
from tests.support.commands import ROOT

BASE, VARS, TEMPLATE = "pipelines/base.yml", "pipelines/vars.yml", "branch-pipeline-template.yml"
SET = f"set_pipeline: more, file: main/{TEMPLATE}, var_files: [main/{VARS}]"
RUN = "platform: linux, run: {path: ls}"


@pytest.fixture
def lab(lab):
    for name in ("pipelines", "tasks"):
        shutil.copytree(ROOT / name, lab.folder / name)
    shutil.copy(ROOT / TEMPLATE, lab.folder)
    return lab


def append(lab, name, text):
    """Returns the number of the first new line."""
    held = (lab.folder / name).read_text()
    lab.write(name, f"{held}{text}\n")
    return held.count("\n") + 1


def replace(lab, name, old, new):
    held = (lab.folder / name).read_text()
    assert old in held
    lab.write(name, held.replace(old, new, 1))


def add_job(lab, steps, file=TEMPLATE):
    plan = textwrap.indent("\n".join(f"- {step}" for step in ["get: main", "get: image", *steps]), " " * 6)
    return append(lab, file, f"  - name: extra\n    plan:\n{plan}") + 4


def errors(lab):
    outcome = lab("pipeline", "lint", "--json", status=2)
    assert "hunter2" not in outcome.out + outcome.err
    return outcome.json["errors"]


def task(body="", config=""):
    return f"{{task: t, image: image, config: {{{RUN}, {config}}}, {body}}}"


def uses(var):
    return task(f'params: {{A: "{var}"}}')


MAKES, NEEDS = task(config="outputs: [{name: made}]"), task(config="inputs: [{name: made}]")
LOADS = f"{{load_var: v, file: main/{VARS}}}"


def test_the_shipped_files_pass(lab):
    assert str(ROOT / "tasks/render.yml") in lab("pipeline", "lint", ROOT, "--json").json["files"]


def test_the_incident_is_named_with_all_its_siblings(lab):
    replace(lab, VARS, "immich_url:", "immich_uri:")
    replace(lab, VARS, ", immich_api_key]", "]")
    (lab.folder / "tasks/plan.yml").unlink()
    found = errors(lab)
    line = (lab.folder / TEMPLATE).read_text().split("((immich_api_key))")[0].count("\n") + 1
    assert any(e.startswith(f"{TEMPLATE}: line {line}: ((immich_api_key)) is supplied by nothing") for e in found)
    assert any("((immich_url))" in e and "Did you mean immich_uri?" in e for e in found)
    assert any("main/tasks/plan.yml does not exist" in e for e in found)
    assert all("immich" in e or "plan.yml" in e for e in found)  # and not each input that the lost task made


def test_comments_prompts_and_lookalikes_are_no_vars(lab):
    lab.experiment(name="experiments/a", prose="((masterpiece))", baseline={"text": "((sharp:1.3))"})
    add_job(lab, [uses("(( spaced )) ((a+b)) ((a٣)) (())") + "  # ((gone)), api_key: hunter2"])
    lab("pipeline", "lint")


@pytest.mark.parametrize(
    "steps",
    [
        [LOADS, uses("((.:v.any.field))")],
        [f"{{do: [{{try: {MAKES}}}]}}", NEEDS],
        [f"{{in_parallel: {{limit: 1, steps: [{MAKES}, {LOADS}]}}}}", NEEDS, uses("((.:v))")],
        [f"{{do: [{MAKES}], on_failure: {NEEDS}}}"],
        [f"{{across: [{{var: v, values: [{{a: 1}}]}}], do: [{uses('n((.:v.a))')}]}}"],
        [task("input_mapping: {made: main}", "inputs: [{name: made}, {name: other, optional: true}]")],
        [task("output_mapping: {out: made}", "outputs: [{name: out}]"), NEEDS],
        [task('params: {TOKEN: "Bearer ((immich_api_key))", PASSWORD: "", MAX_TOKENS: 5, TOKEN_FILE: a}')],
        [uses("https://me:((immich_api_key))@host ssh://git@host:22/a@b https://me:$PASSWORD@host")],
    ],
)
def test_sound_steps_pass(lab, steps):
    add_job(lab, steps)
    lab("pipeline", "lint")


@pytest.mark.parametrize(
    ("steps", "said"),
    [
        ([uses("$((i))")], "((i)) is supplied by nothing"),
        ([task("params: {((größe)): a}")], "((größe)) is supplied by nothing"),
        ([task("params: {<<: [{A: ((gone))}, {A: ((hidden))}]}")], "((gone))"),
        ([uses("((vault:a))")], "var_sources lacks"),
        ([uses("((a..b))")], "empty part"),
        ([uses("((immich_url.host))")], "field host"),
        ([uses("a ((secrets))")], "inside a longer text"),
        ([uses("v((format))")], "inside a longer text"),  # as fly: "cannot interpolate non-primitive value (float64)"
        ([f"{{do: [{uses('((.:v))')}, {LOADS}]}}"], "((.:v)) is not set at this point of the job extra"),
        ([f"{{do: [{LOADS}, {uses('((v))')}]}}"], "Write ((.:v))"),
        ([f"{{in_parallel: [{LOADS}, {uses('((.:v))')}]}}"], "((.:v)) is not set"),
        ([f"{{across: [{{var: v, values: [1]}}], do: [], ensure: {uses('((.:v))')}}}"], "((.:v)) is not set"),
        ([f"{{across: [{{var: v, values: [{{a: 1}}, {{b: 1}}]}}], do: [{uses('((.:v.a))')}]}}"], "field a"),
        ([f"{{try: {{do: [{{do: [], on_abort: {uses('((gone))')}}}]}}}}"], "((gone))"),
        ([f"{{do: [{{across: [{{var: v, values: [1]}}], do: [{MAKES}]}}, {NEEDS}]}}"], "input made is missing"),
        ([f"{{in_parallel: [{MAKES}, {NEEDS}]}}"], "input made is missing"),
        ([f"{{do: [{{do: [], on_failure: {MAKES}}}, {NEEDS}]}}"], "input made is missing"),
        (["{do: [{put: gpu, no_get: true}, {put: results, inputs: [gpu]}]}"], "input gpu is missing"),
        (["{put: results, inputs: [store]}"], "input store is missing"),
        (["{put: results, inputs: [], params: {store: main}}"], "Add it to `inputs`"),
        (["{task: t, image: imag, file: main/tasks/lint.yml}"], "Did you mean image?"),
        (["{task: t, file: main/tasks/lint.yml}"], "has no image"),
        (["{task: t, image: image, file: main/tasks/lnit.yml}"], "Did you mean lint.yml?"),
        (["{task: t, image: image, file: lint.yml}"], "ARTIFACT/PATH"),
        (["{do: [{get: experiment}, {task: t, image: image, file: experiment/tasks/lint.yml}]}"], "not come from"),
        ([task(config="ouputs: []")], "Did you mean outputs?"),
        (["{load_var: v, file: plan/locks.json}"], "input plan is missing"),
        (["{get: a, resource: result}"], "Did you mean results?"),
        (["{tsak: t}"], "no step"),
        (["{do: text}"], "must be a list"),
        ([f"{{{SET}}}"], "Remove this step"),
        ([task("params: {IMMICH_API_KEY: hunter2}")], "the value of IMMICH_API_KEY is a baked-in secret"),
        ([task("params: {dbPassword: 12345}")], "the value of dbPassword"),
        ([task("params: {TOKEN: ((image_tag))}")], "the value of TOKEN"),
        ([uses("-----BEGIN OPENSSH PRIVATE KEY----- hunter2")], "a private key"),
        ([uses("https://me:hunter2@host")], "in a URL"),
        ([uses("https://host/?a=1&apiKey=hunter2")], "in a URL"),
    ],
)
def test_a_faulty_step_is_named_once_by_file_and_line(lab, steps, said):
    line = add_job(lab, steps)
    [error] = errors(lab)
    assert error.startswith(f"{TEMPLATE}: line {line}")
    assert said in error


@pytest.mark.parametrize(
    ("step", "said"),
    [
        (f"{{{SET}, vars: {{branch: a, harmless: ((immich_api_key))}}}}", "harmless passes a secret"),
        (f"{{{SET}, instance_vars: {{branch: a}}, vars: {{immich_api_key: hunter2}}}}", "immich_api_key"),
        (
            f"{{across: [{{var: v, values: [((git_private_key))]}}], {SET}, vars: {{branch: ((.:v))}}}}",
            "passes a secret",
        ),
        (f"{{try: {{do: [{{{SET}, vars: {{branch: a}}}}]}}}}", "`try` hides"),
        (f"{{{SET}}}", "((branch)) is supplied by nothing"),
        (f"{{set_pipeline: self, file: main/{BASE}}}", "in set_pipeline's var_files"),
        (f"{{{SET.replace('vars.yml', 'vars.yml, main/more.yml')}, vars: {{branch: a}}}}", "main/more.yml does not"),
        ("{do: [{get: branches}, {load_var: b, file: branches/list.json}]}", "branches/list.json does not exist"),
    ],
)
def test_faults_of_the_base_pipeline(lab, step, said):
    append(lab, VARS, "revision: a\nmain_revision: a\nnews: a\nretry: a")
    add_job(lab, [step], BASE)
    assert all(said in error for error in errors(lab))


def test_a_var_source_supplies_vars(lab):
    add_job(lab, [uses("((vault:a/b.c))")])
    append(lab, TEMPLATE, "var_sources: [{name: vault, type: vault, config: {client_token: ((immich_api_key))}}]")
    lab("pipeline", "lint")


def test_static_vars_reach_a_task_file_only_through_the_step(lab):
    lab.write("tasks/more.yml", "platform: linux\nparams: {A: ((overridden))}\nrun: {path: ((immich_url))}\n")
    add_job(lab, ["{task: t, image: image, file: main/tasks/more.yml, params: {A: ((immich_api_key))}}"])
    [error] = errors(lab)
    assert error.startswith("tasks/more.yml: line 3: ((immich_url))")
    assert "never reaches a task file" in error
    replace(lab, TEMPLATE, "more.yml,", "more.yml, vars: {immich_url: ((immich_url))},")
    lab("pipeline", "lint")


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("immich_api_key: hunter2", "immich_api_key is a secret"),
        ('git_private_key: ""', "git_private_key is a secret"),
        ("slack-token: hunter2", "baked-in secret"),
        ("version: 1.10", "in quotes"),
        ("commit: 1234e56", "in quotes"),
        ("main_branch: again", "given twice"),
        ("password: *hunter2", "not valid YAML"),
        ("password: !hunter2 a", "not valid YAML"),
        ("\tpassword: hunter2", "not valid YAML"),
    ],
)
def test_faults_of_the_vars(lab, line, said):
    number = append(lab, VARS, line)
    [error] = errors(lab)
    assert error.startswith(f"{VARS}: line {number}: ")
    assert said in error


@pytest.mark.parametrize(
    ("file", "text", "said"),
    [
        (VARS, "format: 2", "Upgrade"),
        (VARS, "secrets: {immich_api_key: hunter2}", "list of names"),
        (TEMPLATE, "", "keys and values"),
        (TEMPLATE, "a: 1", "no jobs"),
        (BASE, "jobs: [{name: a, plan: []}]", "no step sets"),
        (BASE, "a: !!int hunter2", "not valid YAML"),
        (BASE, "a: &a [*a]", "its own alias"),
        (BASE, "a: " + "[" * 5000, "nested deeper"),
        (BASE, "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)), "aliases expand"),
        ("tasks/unused.yml", "params: {PASSWORD: hunter2}", "baked-in"),
    ],
    ids=lambda value: value[:20],
)
def test_a_file_that_cannot_be_used(lab, file, text, said):
    lab.write(file, text)
    [error] = errors(lab)
    assert error.startswith(file)
    assert said in error


def test_files_from_windows_read_the_same(lab):
    add_job(lab, [uses("((gone))")])
    expected = errors(lab)
    for path in lab.folder.rglob("*.yml"):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert errors(lab) == expected


def test_a_folder_that_is_no_lab(lab):
    assert "screentest init" in lab("pipeline", "lint", "tasks", status=2).err


WORDS = st.text("aZ9_-@é漢", min_size=1, max_size=5)
PARTS = WORDS | st.tuples(WORDS, st.sampled_from(".:"), WORDS).map("".join)


@given(st.sampled_from(["", "."]) | WORDS, st.lists(PARTS, min_size=1, max_size=4), st.text("( a$"), st.text(") a"))
def test_a_var_is_found_and_parsed_whatever_surrounds_it(source, parts, before, after):
    name = f"{source}:" * bool(source) + ".".join(f'"{part}"' if {".", ":"} & set(part) else part for part in parts)
    assert list(find_vars(f"{before}(({name})){after}")) == [name]
    assert parse_var(name) == Var(source, parts[0], tuple(parts[1:]))
    assert not list(find_vars(f"(({name} ))"))


@given(st.text('a.:/"', min_size=1, max_size=12))
def test_any_var_is_parsed_into_whole_parts_or_refused(name):
    try:
        var = parse_var(name)
    except BadInput:
        return
    assert name.count('"') % 2 == 0
    assert all(part and '"' not in part for part in (var.path, *var.fields))
