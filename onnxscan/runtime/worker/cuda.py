"""The CUDA driver, asked directly."""

import ctypes
import sys
import uuid

START_FAILED = "CUDA fails to start: "
"""What onnxruntime says follows it."""


class CudaUnusable(Exception):
    """CUDA cannot be used on this machine. The message names what is missing."""


def _driver() -> ctypes.CDLL:
    name = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
    try:
        driver = ctypes.CDLL(name)
    except OSError:
        raise CudaUnusable(f"no NVIDIA driver was found ({name} cannot be loaded). Install the driver") from None
    if code := driver.cuInit(0):
        raise CudaUnusable(
            f"the NVIDIA driver finds no usable GPU (error {code}). See nvidia-smi and CUDA_VISIBLE_DEVICES"
        )
    return driver


def check_driver(index: int) -> None:
    count = ctypes.c_int()
    _driver().cuDeviceGetCount(ctypes.byref(count))
    if index >= count.value:
        raise CudaUnusable(
            f"there is no GPU {index}: the NVIDIA driver shows {count.value}, numbered from 0. Choose one"
        )


def device_uuid(index: int) -> str:
    """Give a GPU's UUID. NVML may number the devices otherwise than CUDA does, but both know this."""
    driver = _driver()
    device = ctypes.c_int()
    raw = ctypes.create_string_buffer(16)
    driver.cuDeviceGet(ctypes.byref(device), index)
    driver.cuDeviceGetUuid_v2(raw, device)
    return f"GPU-{uuid.UUID(bytes=raw.raw)}"


def device_name(index: int) -> str:
    driver = _driver()
    device = ctypes.c_int()
    name = ctypes.create_string_buffer(256)
    driver.cuDeviceGet(ctypes.byref(device), index)
    driver.cuDeviceGetName(name, len(name), device)
    return name.value.decode("utf-8", "replace")
