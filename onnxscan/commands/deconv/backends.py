"""The backends that run a case, and the verdict on each."""

import logging
import os
import shutil
import sysconfig
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from onnxscan.commands.deconv.case import DeconvCase
from onnxscan.commands.deconv.framework import Framework, Refused, Unavailable
from onnxscan.commands.deconv.reference import conv_transpose, tolerance
from onnxscan.commands.deconv.workers.jobs import CaseJob
from onnxscan.errors import UsageError
from onnxscan.graph.ir import show
from onnxscan.graph.weights import Array
from onnxscan.report.deconv import Verdict
from onnxscan.runtime.child import Child
from onnxscan.runtime.provider import Provider

NATIVE = ("torch", "mxnet", "onnxruntime-cpu", "onnxruntime-cuda", "torch-cuda")
EXPORTED = {
    "torch-ts-export": ("torch", "torchscript"),
    "torch-dynamo-export": ("torch", "dynamo"),
    "mxnet-export": ("mxnet", "mxnet"),
}
"""The framework and its exporter. The exported layer runs in onnxruntime on the CPU."""

# MXNet's last release cannot be imported beside numpy 1.24 or later, and its exporter needs an onnx of that time.
_UV_RUN = (
    "run --quiet --isolated --no-project -p 3.11 --with mxnet==1.9.1 --with numpy==1.23.5 --with onnx==1.14.1 python"
)
_ON_UV = "MXNet runs in an environment that uv builds on first use (about 300 MB). --mxnet-python names another."


class Backends:
    def __init__(self, folder: Path, mxnet_python: Path | None, timeout: float, threads: int | None = None) -> None:
        cpu, cuda = (Provider(gpu, threads=threads) for gpu in (None, 0))
        self.folder = folder
        self.workers = {
            "torch": Framework(_torch_child(folder / "torch.log"), "in_torch", timeout, cpu),
            "mxnet": Framework(_mxnet_child(mxnet_python, folder / "mxnet.log"), "in_mxnet", timeout, cpu),
            "onnxruntime-cpu": Framework(Child(folder / "cpu.log"), "in_onnxruntime", timeout, cpu),
            "onnxruntime-cuda": Framework(Child(folder / "cuda.log"), "in_onnxruntime", timeout, cuda),
            "torch-cuda": Framework(_torch_child(folder / "torch-cuda.log"), "in_torch", timeout, cuda),
        }

    def launch(self) -> None:
        for worker in self.workers.values():
            worker.launch()

    def close(self) -> None:
        for worker in self.workers.values():
            worker.close()

    def judge(self, case: DeconvCase, names: list[str]) -> dict[str, Verdict]:
        try:
            arrays = case.arrays()
            with np.errstate(all="ignore"):
                expected = conv_transpose(
                    arrays["x"], arrays["weight"], arrays.get("bias"), case.windows(), case.groups
                )
        except (MemoryError, ValueError):
            raise UsageError(f"the case {' '.join(case.options())} is too large for this machine. Shrink it") from None
        allowed = tolerance(arrays["x"], arrays["weight"], expected, case.groups)
        np.savez(self.folder / "arrays.npz", **arrays)  # type: ignore[arg-type]
        verdicts = {}
        for name in names:
            try:
                verdicts[name] = _verdict(self._run(name, case, arrays), expected, allowed)
            except (Refused, Unavailable) as reason:
                verdicts[name] = Verdict(
                    "refused" if isinstance(reason, Refused) else "unavailable", reason=str(reason)
                )
        return verdicts

    def _run(self, name: str, case: DeconvCase, arrays: dict[str, Array]) -> Array:
        model, result = self.folder / "case.onnx", self.folder / "result.npy"
        files: CaseJob = {"arrays": str(self.folder / "arrays.npz"), "model": str(model), "result": str(result)}
        framework, exporter = EXPORTED.get(name, (name, None))
        crop: tuple[slice, ...] = ()
        if exporter == "dynamo" and find_spec("torch") and not find_spec("onnxscript"):
            raise Unavailable("onnxscript is not installed. It comes with onnxscan's extra `torch`")
        if framework.startswith("onnxruntime"):
            model.write_bytes(case.model(arrays).SerializeToString())
            self.workers[name].ask(files)
        else:
            settings, crop = case.for_framework(has_target_shape=framework == "mxnet")
            self.workers[framework].ask(
                {**files, "layer": settings, "exporter": exporter, "result": str(model if exporter else result)}
            )
            if exporter:
                self.workers["onnxruntime-cpu"].ask(files)
        found: Array = np.load(result)
        return found[crop] if found.ndim == len(crop) else found


def _torch_child(log: Path) -> Child | str:
    return Child(log) if find_spec("torch") else "torch is not installed. It comes with onnxscan's extra `torch`"


def _mxnet_child(python: Path | None, log: Path) -> Child | str:
    if python:
        found = shutil.which(python.expanduser()) or shutil.which(python.expanduser() / "bin" / "python")
        return Child(log, [found], os.environ) if found else f"--mxnet-python {python} is not an executable file"
    if uv := shutil.which("uv") or shutil.which("uv", path=sysconfig.get_path("scripts")):
        logging.getLogger("onnxscan").info(_ON_UV)
        return Child(log, [uv, *_UV_RUN.split()], os.environ)
    return "there is no interpreter for MXNet. Pass --mxnet-python, or install onnxscan's extra `mxnet`"


def _verdict(found: Array, expected: Array, allowed: float) -> Verdict:
    if found.shape != expected.shape:
        return Verdict("differ", reason=f"its output is {show(found.shape)}, not {show(expected.shape)}")
    finite = np.isfinite(expected)
    if (np.isfinite(found) != finite).any():
        return Verdict("differ", reason="it has NaN or infinity in other places than the reference")
    if not finite.any():
        return Verdict("refused", reason="the weights make every output NaN or infinite, so nothing can be compared")
    error = float(np.abs(found[finite] - expected[finite]).max())
    return Verdict("agree" if error <= allowed else "differ", error, allowed)
