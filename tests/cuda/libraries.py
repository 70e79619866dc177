"""Stand-ins for NVIDIA's libraries, on which the real CUDA provider of onnxruntime-gpu starts without a GPU.

All of the provider's host code runs: placement, the choice of kernels, every allocation, and its refusals. Kernels do
nothing and device memory costs no RAM. Values, times, cuDNN's workspaces and the size of the context are not real.
The context takes 300 MiB of the card's 80 GiB, and another user holds 1 GiB. The sources in `standin/` read settings
such as CUDA_STANDIN_LIMIT, the bytes beyond which an allocation fails, and CUDA_STANDIN_CAPABILITY, 75 for a T4.
"""

import importlib.util
import os
import re
import shutil
import subprocess
from pathlib import Path

CONTEXT_BYTES = 300 << 20
_SOURCES = Path(__file__).parent / "standin"
_INCLUDE = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "include")
_PACKAGE = Path(importlib.util.find_spec("onnxruntime").submodule_search_locations[0])
_PROVIDER = _PACKAGE / "capi/libonnxruntime_providers_cuda.so"
_LIBRARIES = {
    "libcudart.so.13": "cudart.c",
    "libcuda.so.1": "cuda.c",
    "libnvidia-ml.so.1": "nvml.c",
    "libcudnn.so.9": "cudnn.c",
    "libcublas.so.13": None,
    "libcublasLt.so.13": None,
    "libcurand.so.10": None,
}


def what_is_missing():
    if not (shutil.which("gcc") and shutil.which("nm")):
        return "the stand-in for CUDA needs gcc and nm"
    if not (_INCLUDE / "cuda_runtime_api.h").exists():
        return f"the stand-in for CUDA needs its headers, which are not in {_INCLUDE}. Set CUDA_HOME"
    if not _PROVIDER.exists() or not any(name.endswith("@libcudart.so.13") for name in _imports()):
        return "the stand-in for CUDA needs an onnxruntime-gpu for CUDA 13 on Linux"
    return None


def built_in(folder):
    """The environment of a process that is to use them."""
    imports = _imports()
    for library, source in _LIBRARIES.items():
        _build(folder, library, source and _SOURCES / source, imports)
    (folder / "libcudnn.so").symlink_to("libcudnn.so.9")
    (folder / "ledger").mkdir()
    return {"LD_LIBRARY_PATH": str(folder), "CUDA_STANDIN_LEDGER": str(folder / "ledger")}


def _imports():
    listing = subprocess.check_output(["nm", "-D", "--undefined-only", _PROVIDER], text=True)
    return [line.split()[-1] for line in listing.splitlines()]


def _build(folder, library, source, imports):
    """Each function that the provider imports, and the source lacks, reports success."""
    written = source.read_text() if source else ""
    pattern = r"cu[A-Z]\w+" if library == "libcuda.so.1" else rf"\w+@{re.escape(library)}"
    wanted = [name.split("@")[0] for name in imports if re.fullmatch(pattern, name)]
    lines = []
    for name in [each for each in wanted if not re.search(rf"\b{each}\(", written)]:
        handle = "*p = (void *)8;" if name in ("cublasCreate_v2", "cublasLtCreate") else ""
        lines.append(f"int {name}(void **p) {{ {handle} return 0; }}")
    (folder / "rest.c").write_text("\n".join(lines))
    (folder / "version.map").write_text(library.replace("-", "_") + " { global: *; };")
    linking = f"-Wl,-soname,{library},--version-script=version.map"
    command = ["gcc", "-w", "-shared", "-fPIC", f"-I{_INCLUDE}", "-o", library, "rest.c", linking]
    subprocess.check_call([*command, *filter(None, [source])], cwd=folder)
