"""Node packs in local git repositories, and a ComfyUI folder to install them into."""

import json
import shutil
import subprocess
import venv
import zipfile


def write(folder, files):
    """None removes a file."""
    for name, content in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            path.unlink()
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def program(folder, name, script):
    write(folder, {name: f"#!/bin/sh\n{script}\n"})
    (folder / name).chmod(0o755)


def wheel(folder, name, version, *requires):
    folder.mkdir(parents=True, exist_ok=True)
    path, info = folder / f"{name}-{version}-py3-none-any.whl", f"{name}-{version}.dist-info"
    lines = [
        "Metadata-Version: 2.1",
        f"Name: {name}",
        f"Version: {version}",
        *(f"Requires-Dist: {r}" for r in requires),
    ]
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(f"{name}.py", f"ORIGIN = '{version} from {folder.name}'")
        archive.writestr(f"{info}/METADATA", "\n".join(lines))
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any")
        archive.writestr(f"{info}/RECORD", f"{name}.py,,\n{info}/METADATA,,\n{info}/WHEEL,,\n{info}/RECORD,,")
    return path


class Origin:
    def __init__(self, folder, files):
        self.folder, self.url = folder, folder.as_uri()
        folder.mkdir(parents=True)
        self.git("init", "-b", "main")
        self.commit(files)

    def git(self, *arguments):
        command = ["git", "-c", "user.name=a", "-c", "user.email=a", "-c", "protocol.file.allow=always", *arguments]
        return subprocess.run(command, cwd=self.folder, check=True, capture_output=True, text=True).stdout.strip()

    def commit(self, files):
        write(self.folder, files)
        self.git("add", "-Af")
        self.git("commit", "--allow-empty", "-m", "a")
        self.head = self.git("rev-parse", "HEAD")
        return self.head


class Machine:
    """Runs `screentest host ...` on one ComfyUI folder. It has no GPU until one is plugged in."""

    def __init__(self, lab, folder=None):
        self.lab, self.folder = lab, folder or lab.folder / "Comfy UI"
        self.folder.mkdir(exist_ok=True)
        self.nodes, self.state = self.folder / "custom_nodes", self.folder / "user/screentest"
        self.manifest, self.bin, self.index = self.state / "packs.toml", lab.folder / "bin", lab.folder / "index"
        self.plug_in()
        self.env = {
            "PATH": f"{self.bin}:/usr/bin:/bin",
            "PIP_NO_INDEX": "1",
            "PIP_FIND_LINKS": self.index.as_uri(),
            "CUDA_VISIBLE_DEVICES": "",
        }

    def __call__(self, *arguments, status=0, env=None):
        return self.lab("host", *arguments, "--comfyui", self.folder, status=status, env={**self.env, **(env or {})})

    def origin(self, files, name="pack"):
        return Origin(self.lab.folder / "origins" / f"{name}.git", {"__init__.py": "", **files})

    def plug_in(self, *gpus):
        program(self.bin, "nvidia-smi", "\n".join(f"echo '{gpu}'" for gpu in gpus) or "exit 9")

    def go_offline(self):
        """No origin, no index, and no git or compiler."""
        for folder in (self.lab.folder / "origins", self.index):
            shutil.rmtree(folder, ignore_errors=True)
        self.env |= {"PATH": str(self.bin), "CUDA_HOME": str(self.bin)}

    def new_python(self, *wheels):
        venv.create(self.folder / ".venv", clear=True, symlinks=True)
        for path in wheels:
            with zipfile.ZipFile(path) as archive:
                archive.extractall(next(self.folder.glob(".venv/lib/*/site-packages")))

    def imported(self, name):
        command = [self.folder / ".venv/bin/python", "-Bc", f"import {name}; print({name}.ORIGIN)"]
        return subprocess.run(command, capture_output=True, text=True).stdout.strip()

    def stamp(self, name="pack"):
        return json.loads((self.nodes / name / ".screentest-pack.json").read_text())

    def drift(self):
        packs = self("status", "--json", status=1).json["packs"]
        return {(drift["kind"], drift["detail"]) for pack in packs for drift in pack["drift"]}
