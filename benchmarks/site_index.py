"""`screentest site` on fifty experiments: first, and again. Give it the store that `screentest demo` made."""

import resource
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from screentest.store.branch_records import Summary
from screentest.store.records import Keys
from screentest.store.store import Store, read_record, write_record

EXPERIMENTS = 50


def add_copy(demo: Store, name: str, store: Path, number: int) -> None:
    """The copy has keys and records of its own."""
    new_name, keys = f"{name}-{number}", []
    folder = shutil.copytree(demo.root / "experiments" / name, store / "experiments" / new_name)
    summary = read_record(folder / "summary.json", Summary)
    write_record(folder / "summary.json", summary.model_copy(update={"name": new_name}))
    for render in (render for key in demo.keys(name) for render in demo.renders(key)):
        keys.append(key := f"{render.key}-{number}")
        id = f"{render.prompt_id}-{number}"
        copied = shutil.copytree(demo.root / "renders" / render.key / render.prompt_id, store / "renders" / key / id)
        renamed = {"key": key, "prompt_id": id, "experiment": new_name}
        write_record(copied / "render.json", render.model_copy(update=renamed))
    write_record(folder / "keys.json", Keys(keys=sorted(set(keys))))


def cpu_seconds(*arguments: str | Path) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, "-m", "screentest", *arguments], check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


if __name__ == "__main__":
    demo = Store(Path(sys.argv[1]))
    names = sorted(folder.name for folder in demo.root.glob("experiments/*"))
    with TemporaryDirectory() as scratch:
        store = Path(scratch, "store")
        for number in range(EXPERIMENTS):
            add_copy(demo, names[number % len(names)], store, number)
        print(f"{EXPERIMENTS} experiments, {len(list(store.glob('renders/*/*')))} renders; seconds of CPU:")
        print(f"status: {cpu_seconds('status', '--store', store):.1f}")
        for clips in "--clips", "--no-clips":
            for when in "first", "again":
                took = cpu_seconds("site", "--store", store, clips, "--out", Path(scratch, clips.strip("-")))
                print(f"site {clips}, {when}: {took:.1f}")
