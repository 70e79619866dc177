"""What a child runs on."""

import platform
from pathlib import Path

from onnxscan.runtime.provider import Provider
from onnxscan.runtime.worker.cuda import device_name


def processor_name(provider: Provider) -> str:
    if provider.gpu is not None:
        return device_name(provider.gpu)
    listing = Path("/proc/cpuinfo")
    lines = listing.read_text("utf-8", "replace").splitlines() if listing.exists() else []
    return next((line.partition(":")[2].strip() for line in lines if line.startswith("model name")), platform.machine())
