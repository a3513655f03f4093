"""The three things that the probe asks of NVML. Its library comes with the driver, so no Python package is needed."""

import ctypes
import sys


class _Memory(ctypes.Structure):
    """nvmlMemory_v2_t. Unlike the first version's, its `used` leaves out what the driver sets aside, as CUDA does."""

    _fields_ = (
        ("version", ctypes.c_uint),
        *((name, ctypes.c_ulonglong) for name in ("total", "reserved", "free", "used")),
    )


class Nvml:
    def __init__(self, uuid: str) -> None:
        """By UUID, since CUDA_VISIBLE_DEVICES renumbers the devices for torch but not for NVML."""
        self._library = ctypes.CDLL("nvml.dll" if sys.platform == "win32" else "libnvidia-ml.so.1")
        self._handle = ctypes.c_void_p()
        self._call("nvmlInit_v2")
        self._call("nvmlDeviceGetHandleByUUID", f"GPU-{uuid}".encode(), ctypes.byref(self._handle))
        version = ctypes.create_string_buffer(80)
        self._call("nvmlSystemGetDriverVersion", version, len(version))
        self.driver = version.value.decode()
        memory = self._memory()
        self.capacity_bytes = int(memory.total - memory.reserved)

    def _call(self, name: str, *arguments: object) -> None:
        if status := getattr(self._library, name)(*arguments):
            raise OSError(f"{name} returned {status}")

    def _memory(self) -> _Memory:
        memory = _Memory(version=ctypes.sizeof(_Memory) | 2 << 24)
        self._call("nvmlDeviceGetMemoryInfo_v2", self._handle, ctypes.byref(memory))
        return memory

    def used_bytes(self) -> int:
        return int(self._memory().used)
