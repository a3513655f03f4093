"""Small CUDA packs, really built with NVIDIA's wheels. No kernel runs: the GPU is a stand-in for nvidia-smi."""

import ctypes
import json
import os
import shutil
import signal
import subprocess
import sysconfig
from pathlib import Path

import pytest

from tests.live.comfyui.install import PYTHON
from tests.support.commands import wait_until
from tests.support.packs import Machine, contents

pytestmark = [pytest.mark.live, pytest.mark.xdist_group("kernels")]  # need not queue for the shared server

WHEELS = Path(sysconfig.get_path("purelib")) / "nvidia/cu13"
KERNEL = '__global__ void k(int *p) { *p = 1; }\nextern "C" int answer() { return 42; }\n'
RTX_3090 = "NVIDIA GeForce RTX 3090, 8.6, 580.65.06"


def cmake(before="", after="", is_plain=False):
    before += "" if is_plain else "\nset(CMAKE_CUDA_COMPILER_FORCED ON)"  # spares CMake's trial build
    return f"cmake_minimum_required(VERSION 3.26)\n{before}\nproject(k CUDA)\nadd_library(k SHARED k.cu)\n{after}\n"


def kernel(path, *architectures, native=True):
    return {"path": path, "architectures": list(architectures), "native": native}


@pytest.fixture
def machine(lab):
    machine = Machine(lab)
    machine.env["CUDA_HOME"] = str(WHEELS)
    machine.plug_in(RTX_3090)
    return machine


def test_a_plain_cmake_pack_needs_no_settings_and_is_built_once_for_each_gpu(machine, monkeypatch):
    shared_runtime = "find_package(CUDAToolkit REQUIRED)\ntarget_link_libraries(k CUDA::cudart)"
    origin = machine.origin({"CMakeLists.txt": cmake(after=shared_runtime, is_plain=True), "k.cu": KERNEL})
    origin.commit({"selftest.json": "of the shipped library"})
    monkeypatch.delenv("CUDA_HOME", raising=False)
    del machine.env["CUDA_HOME"]
    assert "warning" not in machine("add", origin.url).err
    assert machine.stamp()["kernels"] == [kernel("build/libk.so", "sm_86")]
    assert ctypes.CDLL(machine.nodes / "pack/build/libk.so").answer() == 42
    assert "Building" not in machine("add", origin.url).err
    before = contents(machine.nodes)
    assert "pack/selftest.json" not in before
    (result := machine.nodes / "pack/selftest.json").write_text("passed")

    machine.plug_in("NVIDIA GeForce RTX 5090, 12.0, 570.86")
    assert [kind for kind, _ in machine.drift()] == ["uncached"]
    assert "570.86, is too old" in machine("sync").err
    assert machine.stamp()["kernels"] == [kernel("build/libk.so", "sm_120")]
    assert not result.exists()

    machine.plug_in(RTX_3090)
    machine.go_offline()
    shutil.rmtree(machine.nodes)
    machine("sync")
    assert contents(machine.nodes) == before

    for path in machine.state.rglob("entry.json"):  # as if the image were older than the one that built it
        path.write_text(json.dumps({**json.loads(path.read_text()), "glibc_needed": "2.99"}))
    assert [kind for kind, _ in machine.drift()] == ["uncached"]


def test_a_pack_with_its_own_folder_variable_and_shipped_binary(machine, tmp_path):
    (tmp_path / "k.cu").write_text(KERNEL.replace("42", "7"))
    nvcc = [
        WHEELS / "bin/nvcc",
        "-shared",
        "-Xcompiler=-fPIC",
        "-gencode=arch=compute_89,code=sm_89",
        "k.cu",
        "-o",
        "k",
    ]
    subprocess.run(nvcc, cwd=tmp_path, check=True)
    own = 'set(K_ARCHS "80-real" CACHE STRING "")\nset(CMAKE_CUDA_ARCHITECTURES ${K_ARCHS})'
    files = {"CMakeLists.txt": cmake(own), "k.cu": KERNEL, "bin/libk.so": (tmp_path / "k").read_bytes()}
    origin = machine.origin({f"native/{name}": content for name, content in files.items()})

    said = machine("add", origin.url).err
    assert "holds sm_89, and nothing for sm_86" in said
    assert "Pass --source" in said
    assert machine.stamp()["kernels"] == [kernel("native/bin/libk.so", "sm_89", native=False)]

    said = machine("add", origin.url, "--source", "native").err
    assert "not native. The pack ignores CMAKE_CUDA_ARCHITECTURES" in said
    assert "perhaps K_ARCHS." in said
    assert "shipped native/bin/libk.so would shadow" in said
    assert machine.stamp()["kernels"] == [
        kernel(f"native/{f}/libk.so", "sm_80", native=False) for f in ("build", "bin")
    ]

    assert "warning" not in machine("add", origin.url, "--arch-variable", "K_ARCHS", "--destination", "native/bin").err
    assert machine.stamp()["kernels"] == [kernel("native/bin/libk.so", "sm_86")]
    machine.manifest.write_text(machine.manifest.read_text() + 'keep = "native/bin/"')
    shutil.copy(tmp_path / "k", machine.nodes / "pack/native/bin/libk.so")
    assert machine.drift() == {("edited", "native/bin/libk.so")}
    assert "set-aside" in machine("sync").err
    assert [ctypes.CDLL(path).answer() for path in machine.nodes.rglob("*.so")] == [42]


def test_one_native_object_does_not_vouch_for_the_rest(machine):
    settings = "CUDA_ARCHITECTURES 89-real POSITION_INDEPENDENT_CODE ON"
    objects = f"add_library(j OBJECT j.cu)\nset_target_properties(j PROPERTIES {settings})\ntarget_link_libraries(k j)"
    named = "\nadd_library(only_sm{} SHARED $<TARGET_OBJECTS:j>)"
    files = {"k.cu": KERNEL, "j.cu": 'extern "C" __global__ void fp8(int *p) { *p = 1; }'}
    origin = machine.origin({**files, "CMakeLists.txt": cmake(after=objects + named.format(89))})
    assert "libk.so has no machine code for sm_86 in 1 of its kernels, such as fp8." in machine("add", origin.url).err
    origin.commit({"CMakeLists.txt": cmake(after=objects + named.format(86))})
    assert "libonly_sm86.so holds sm_89, which cannot run" in machine("add", origin.url, status=3).err


def test_a_pack_built_through_torch_cuda_arch_list(machine):
    # A CPU torch cannot build a CUDAExtension, but it does turn the list into nvcc's flags.
    setup = """
import os, subprocess, sysconfig
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from torch.utils.cpp_extension import _get_cuda_arch_flags  # reads TORCH_CUDA_ARCH_LIST

class Build(build_ext):
    def build_extension(self, extension):
        os.makedirs(self.build_lib, exist_ok=True)
        flags = ["-shared", "-Xcompiler=-fPIC", *_get_cuda_arch_flags(), "-o", self.get_ext_fullpath("_k")]
        subprocess.run([os.environ["CUDA_HOME"] + "/bin/nvcc", "k.cu", *flags], check=True)

setup(name="k", py_modules=[], ext_modules=[Extension("_k", ["k.cu"])], cmdclass={"build_ext": Build})
"""
    origin = machine.origin({"setup.py": setup, "k.cu": KERNEL})
    machine("add", origin.url, "--arch", "8.6,120", "--python", PYTHON)
    [built] = machine.stamp()["kernels"]
    assert (built["architectures"], built["native"]) == (["sm_86", "sm_120"], True)
    assert built["path"].startswith("_k.cpython-312")
    machine("status")
    machine.new_python()
    assert "uncached" in machine("status", "--python", machine.folder / ".venv/bin/python", status=1).out


def test_no_bad_build_touches_the_working_install(machine, tmp_path):
    origin = machine.origin({"CMakeLists.txt": cmake(), "k.cu": KERNEL})
    machine("add", origin.url)
    before = contents(machine.nodes), machine.manifest.read_text()

    def refusal(files):
        origin.commit({"CMakeLists.txt": cmake(), "k.cu": KERNEL, **files})
        return machine("add", origin.url, status=3).err

    assert 'k.cu(3): error: identifier "oops" is undefined' in refusal({"k.cu": KERNEL + "int x = oops;"})
    said = refusal({"CMakeLists.txt": cmake("set(CMAKE_CUDA_ARCHITECTURES 89)")})
    assert "holds sm_89, compute_89, which cannot run on sm_86. The pack ignores CMAKE_CUDA_ARCHITECTURES" in said
    assert "no shared library with GPU code" in refusal({"CMakeLists.txt": "project(k NONE)"})

    (tmp_path / "new.c").write_text("int future(void) { return 1; }")
    (tmp_path / "new.map").write_text("GLIBC_2.99 { future; };")
    subprocess.run(["gcc", "-shared", "new.c", "-Wl,--version-script=new.map", "-olibnew.so"], cwd=tmp_path, check=True)
    linked = cmake(after=f"target_link_libraries(k {tmp_path}/libnew.so)")
    uses = 'extern "C" int future(); int x = future();'
    assert "needs glibc 2.99" in refusal({"CMakeLists.txt": linked, "k.cu": KERNEL + uses})

    pid = tmp_path / "pid"
    hangs = "cmake_minimum_required(VERSION 3.26)\nproject(k NONE)\nadd_custom_target(k ALL sh ../hang.sh)"
    origin.commit({"CMakeLists.txt": hangs, "hang.sh": f"echo $$ > {pid}.part; mv {pid}.part {pid}; exec sleep 60"})
    for number, status in [(signal.SIGTERM, 130), (signal.SIGKILL, -signal.SIGKILL)]:
        process = machine.lab.start("host", "add", origin.url, "--comfyui", machine.folder, env=machine.env)
        wait_until(pid.exists)
        compiler = int(pid.read_text())
        pid.unlink()
        process.send_signal(number)
        machine.lab.finish(process, status)
        if number == signal.SIGKILL:
            os.kill(compiler, signal.SIGKILL)
        wait_until(lambda compiler=compiler: not Path(f"/proc/{compiler}/cwd").exists(), seconds=20)

    assert (contents(machine.nodes), machine.manifest.read_text()) == before
    assert not machine("sync", "--json").json["packs"][0]["changed"]
    assert not any(machine.state.glob("cache/scratch/*"))


def test_the_selftest_builds_and_loads_its_kernel_and_is_not_fooled_by_nvidia_smi(machine):
    machine("add", machine.origin({}).url)
    checks = {check["check"]: check for check in machine("selftest", "--json", status=1).json["checks"]}
    assert [checks[name]["passed"] for name in ("gpu", "toolkit", "build", "run", "packs")] == [1, 1, 1, 0, 1]
    assert "holds sm_86" in checks["build"]["detail"]
    assert "CUDA" in checks["run"]["detail"]  # the runtime's own words
