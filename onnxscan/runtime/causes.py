"""Turn what onnxruntime says, or how its process died, into a cause and a fix."""

import re
import signal
from collections.abc import Mapping
from importlib import metadata
from typing import Any

from onnxscan.runtime.worker.cuda import START_FAILED

KILLED = -9
"""The exit code after SIGKILL."""

OUT_OF_MEMORY = (
    r"(?i)bfc_?arena|out of memory|bad_alloc|MemoryError|failed to allocate"
    r"|CU(BLAS|DNN)_STATUS_\w*ALLOC\w*_FAILED|CUBLAS failure 3\b"
)
_INSTALL = "Install CUDA 13 and cuDNN 9, for example with onnxscan's extra `cuda`"

_NO_CODE = (
    "this build of onnxruntime-gpu has no code for the GPU. The wheel has none for a V100 or a B200, "
    "among others. Install a build that was made for yours"
)


def missing_for_cuda(result: Mapping[str, Any], log: str) -> str | None:
    """Tell what keeps CUDA from working, if that is why the job failed. Only the log names a missing library."""
    said = f"{result.get('error', '')}\n{log}"
    if "no_cuda" not in result and "Failed to create CUDAExecutionProvider" in log:
        result = {"no_cuda": "onnxruntime could not start its CUDA provider"}
    if "no_cuda" not in result:
        # Without cuDNN the session starts, and the first convolution fails.
        if re.search(r"(?i)cudnn.*(unavailable|not available|not found|cannot open|to load|not load)", result["error"]):
            return f"the cuDNN library cannot be loaded. {_INSTALL}"
        if "no kernel image" in said:
            return _NO_CODE
        if re.search(r"driver version is insufficient|no CUDA-capable device", said):
            return f"the NVIDIA driver or the GPU is too old for CUDA 13 ({tidy(result['error'])}). Update the driver"
        return None
    reason: str = result["no_cuda"]
    if reason.startswith(START_FAILED):
        return _why_not_started(reason.removeprefix(START_FAILED))
    if "has no CUDA provider" in reason:
        return f"{reason}: {_wrong_package()}"
    if "could not start" not in reason:
        return reason
    if libraries := re.findall(r"([\w.+-]+): cannot open shared object|depends on \"([^\"]+)\"", said):
        return f"the library {''.join(libraries[-1])} cannot be loaded. {_INSTALL}"
    return f"{reason} ({tidy(log)}). {_INSTALL}"


def _why_not_started(error: str) -> str:
    if re.search(r"CUDA failure 46\b", error):
        return "the GPU is busy, or in another process's exclusive use (error 46). Free it"
    if "no kernel image" in error:
        return _NO_CODE
    if re.search(r"CUBLAS failure 8\b", error):
        return "the GPU is too old for CUDA 13, as a V100 is, and onnxruntime-gpu has no code for it. Use a newer one"
    if re.search(r"CUDA failure 35\b|driver version is insufficient", error):
        return "the NVIDIA driver is too old for CUDA 13. Update the driver"
    if re.search(OUT_OF_MEMORY, error):
        return "the GPU has too little free memory to start CUDA. Free some"
    return f"CUDA fails to start ({tidy(error)}). See nvidia-smi"


def _wrong_package() -> str:
    installed = {distribution.name for distribution in metadata.distributions()}
    if {"onnxruntime", "onnxruntime-gpu"} <= installed:
        return (
            "the CPU package onnxruntime is installed over onnxruntime-gpu. "
            "Uninstall both, then install onnxruntime-gpu alone"
        )
    return "only the CPU package onnxruntime is installed. Replace it with onnxruntime-gpu"


def cause_of_error(error: str, device: str) -> str:
    if re.search(OUT_OF_MEMORY, error):
        asked = re.search(r"requested (?:buffer of size|bytes of) (\d+)", error)
        detail = f" when it asked for {int(asked[1]):,} more bytes" if asked else ""
        return f"the model ran out of memory on {device}{detail}. Use smaller inputs, or a device with more memory"
    return f"onnxruntime cannot run the model: {tidy(error)}"


def cause_of_death(code: int, log: str) -> str:
    if code == KILLED:
        return "the process was killed (SIGKILL), most likely because the machine ran out of memory"
    how = signal.Signals(-code).name if -code in set(signal.Signals) else f"exit code {code}"
    return f"the process crashed ({how})" + (f": {tidy(log)}" if log.strip() else "")


def tidy(said: str) -> str:
    """Strip a message of colours, source paths, C++ signatures, stack traces and cuDNN's dump of its graph."""
    said = re.sub(r"(?s)with the cudnn frontend json:.*| ; GPU=\d+ ; hostname=.*? ; line=\d+", "", said)
    said = re.sub(r"\x1b\[[0-9;]*m|^\w+: (?=\[ONNX)|\[ONNXRuntimeError\] : \d+ : \w+ : ", "", said)
    said = re.sub(r"\S*/\S+\.(cc|h):\d+ [^(]*\((?:[^()]|\([^()]*\))*\)( const)?( \[with [^\]]*\])?", "", said)
    said = re.sub(
        r"(?s)Traceback \(most recent call last\):.*?Error: |Stack trace:.*|Check failed: [^\n]* : ", "", said
    )  # MXNet's
    said = " ".join(said.split()).rstrip(".")
    return said if len(said) <= 500 else f"{said[:200]} … {said[-300:]}"
