"""Builds a pack's kernels in a copy of it, and believes only what the libraries hold."""

import os
import re
import shutil
from pathlib import Path

from screentest.errors import BadInput, ScreentestError, ServiceFailed
from screentest.host import binaries, gpu, tree
from screentest.host.binaries import KernelFile
from screentest.host.manifest import ListedPack
from screentest.host.programs import run
from screentest.host.stale import is_self_test_result
from screentest.host.toolkit import Toolkit, has_ninja, tool


def _inside(folder: Path, name: str | Path) -> Path:
    if not Path(os.path.realpath(folder / name)).is_relative_to(folder.resolve()):
        raise BadInput(f"its {name} is a link that leaves the pack. Name a folder inside it.")
    return folder / name


def system_of(pack: ListedPack, folder: Path) -> str:
    """Tell how the pack is built: as the manifest says, or as its files suggest."""
    source = _inside(folder, pack.source)
    files = {"cmake": source / "CMakeLists.txt", "torch": source / "setup.py"}
    if pack.build == "none":
        return "none"
    if pack.recipe != "{}":
        wanted = {name: path for name, path in files.items() if pack.build in (name, None)}
        if found := next((name for name, path in wanted.items() if path.is_file()), None):
            return found
        names = " or ".join(str(path.relative_to(folder)) for path in wanted.values())
        raise BadInput(f"it has no {names}. Give --source the folder that is built, or pass --build none.")
    if not any(source.rglob("*.cu")):
        return "none"
    if files["cmake"].is_file():
        return "cmake"
    setup = files["torch"].read_bytes() if files["torch"].is_file() else b""
    return "torch" if re.search(rb"CUDAExtension|TORCH_CUDA_ARCH_LIST", setup) else "none"


def _libraries(folder: Path) -> dict[str, int]:
    names = (name for name in tree.walk(folder) if binaries.SUFFIX.search(name) and "CMakeFiles/" not in name)
    return {name: (folder / name).lstat().st_mtime_ns for name in names}


def _compile(pack: ListedPack, work: Path, archs: list[str], toolkit: Toolkit, python: Path | None, log: Path) -> None:
    source, scratch = work / pack.source, work.parent
    dotted = ";".join(re.sub(r"(\d[af]?)$", r".\1", arch) for arch in archs)
    env = {**toolkit.environment(scratch), "TORCH_CUDA_ARCH_LIST": dotted}
    log.parent.mkdir(parents=True, exist_ok=True)
    log.unlink(missing_ok=True)
    if python:
        flags = "--inplace", "--force", f"--build-temp={scratch / 'objects'}", f"--build-lib={scratch / 'lib'}"
        env |= {pack.arch_variable: dotted} if pack.arch_variable else {}
        run("the build", [python, "setup.py", "build_ext", *flags, *pack.options], source, env, log)
        return
    real = ";".join(f"{arch}-real" for arch in archs)
    values = {
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_CUDA_ARCHITECTURES": real,
        **({pack.arch_variable: real} if pack.arch_variable else {}),
        # The libraries move, and must still find each other.
        "CMAKE_BUILD_RPATH": "$ORIGIN",
        "CMAKE_BUILD_RPATH_USE_ORIGIN": "ON",
    }
    defined = [*(["-GNinja"] if has_ninja() else []), *(f"-D{name}={value}" for name, value in values.items())]
    (source / "build/CMakeCache.txt").unlink(missing_ok=True)  # committed by mistake, it names another machine's paths
    run("CMake", [tool("cmake"), "-S.", "-Bbuild", *defined, *pack.options], source, env, log)
    run("the build", [tool("cmake"), "--build", "build"], source, env, log)


def _advice(pack: ListedPack, work: Path, is_torch: bool) -> str:
    ignored = pack.arch_variable or ("TORCH_CUDA_ARCH_LIST" if is_torch else "CMAKE_CUDA_ARCHITECTURES")
    cache = work / pack.source / "build/CMakeCache.txt"
    names = re.findall(
        r"(?m)^(?!CMAKE_)(\w*(?<!SE)ARCH\w*):", cache.read_text(errors="replace") if cache.exists() else ""
    )
    guess = " or ".join(name for name in names if name != ignored)
    return f"The pack ignores {ignored}. Name its own variable with --arch-variable{guess and f', perhaps {guess}'}."


def _place(names: list[str], work: Path, folder: Path, destination: str | None, warnings: list[str]) -> list[str]:
    """Put the built libraries into the pack, and return their paths there."""
    places = {f"{destination}/{Path(name).name}".removeprefix("./") if destination else name: name for name in names}
    real = {binaries.SUFFIX.sub("", Path(name).name): name for name in names if not (work / name).is_symlink()}
    # A pack loads the first file that it finds, in an order that only it knows.
    for shipped in _libraries(folder):
        if shipped not in places and (ours := real.get(binaries.SUFFIX.sub("", Path(shipped).name))):
            warnings.append(f"the shipped {shipped} would shadow the library built here, so it is replaced by that.")
            places[shipped] = ours
    for place, name in places.items():
        _inside(folder, Path(place).parent).mkdir(parents=True, exist_ok=True)
        (folder / place).unlink(missing_ok=True)
        shutil.copy(work / name, folder / place, follow_symlinks=(work / name).resolve().parent != (work / name).parent)
    return list(places)


def _glibc_problem(name: str, needed: str) -> str | None:
    return (
        None
        if binaries.host_has(needed)
        else f"{name} needs glibc {needed}, and this host has {binaries.host_glibc()}."
    )


def build(
    pack: ListedPack,
    folder: Path,
    archs: list[str],
    toolkit: Toolkit,
    python: Path | None,
    log: Path,
    warnings: list[str],
) -> tuple[list[KernelFile], str]:
    """Add the libraries to `folder`, and return the kernels and the glibc needed. With a `python`, setup.py builds."""
    cuobjdump = toolkit.cuobjdump
    work = tree.copy(folder, folder.with_name("work")).resolve()
    shipped = _libraries(work)
    _compile(pack, work, archs, toolkit, python, log)
    built = [name for name, time in _libraries(work).items() if shipped.get(name) != time]
    kernels, problems, glibcs, advice = [], [], ["0"], _advice(pack, work, bool(python))
    for name in _place(built, work, folder, pack.destination, warnings):
        if (folder / name).is_symlink():
            continue
        glibcs.append(needed := binaries.glibc_needed(folder / name))
        if problem := _glibc_problem(name, needed):
            problems.append(f"{problem} It links something from a newer system: build that here, or use a newer image.")
        if codes := binaries.codes_in(dump := binaries.dump_of(folder / name, cuobjdump)):
            kernels.append(KernelFile(path=name, architectures=codes))
            lacking = [f for f, has in binaries.functions_in(dump).items() if gpu.fit(has, archs) == "none"]
            if lacking and gpu.fit(codes, archs) == "native":
                warnings.append(
                    f"{name} has no machine code for {gpu.named(archs)} in {len(lacking)} of its kernels, such as "
                    f"{lacking[0][:80]}. That is harmless only if the pack keeps them for other GPUs."
                )
    if not kernels:
        problems.append(f"the build made no shared library with GPU code. See {log}, or pass --build none.")
    fits = [gpu.fit(kernel.architectures, archs) for kernel in kernels]
    for kernel, fit in zip(kernels, fits, strict=True):
        holds = f"{kernel.path} holds {', '.join(kernel.architectures)}"
        named = [f"sm_{arch}" for arch in re.findall(r"sm_?(\d{2,3})", Path(kernel.path).name)]
        is_for_another_gpu = named and gpu.fit(named, archs) == "none" and set(fits) != {"none"}
        if fit == "none" and not is_for_another_gpu:
            problems.append(f"{holds}, which cannot run on {gpu.named(archs)}. {advice}")
        elif fit == "compatible":
            warnings.append(f"{holds}: compatible with {gpu.named(archs)}, but not native. {advice}")
    if problems:
        raise ServiceFailed(*problems)
    for name in filter(is_self_test_result, list(tree.walk(folder))):  # it tells of the shipped library
        (folder / name).unlink()
    return kernels, max(glibcs, key=binaries.version)


def inspect_shipped(folder: Path, archs: list[str], toolkit: Toolkit | None, warnings: list[str]) -> list[KernelFile]:
    """Read the libraries of a pack that is not built. They may be meant for other machines, so this only warns."""
    kernels = []
    for name in (name for name in _libraries(folder) if not (folder / name).is_symlink()):
        try:
            if problem := _glibc_problem(name, binaries.glibc_needed(folder / name)):
                warnings.append(f"the shipped {problem}")
            if toolkit and (codes := binaries.codes_in(binaries.dump_of(folder / name, toolkit.cuobjdump))):
                kernels.append(KernelFile(path=name, architectures=codes))
                if archs and gpu.fit(codes, archs) == "none":
                    warnings.append(f"the shipped {name} holds {', '.join(codes)}, and nothing for {gpu.named(archs)}.")
        except ScreentestError as error:
            warnings.append(str(error))
    return kernels
