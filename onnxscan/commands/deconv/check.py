"""Run cases through the backends, and shrink whatever differs."""

import os
import shlex
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from onnxscan.commands.deconv.backends import EXPORTED, NATIVE, Backends
from onnxscan.commands.deconv.shrink import shrink
from onnxscan.commands.deconv.sources import cases_for, checked_layer
from onnxscan.errors import UsageError
from onnxscan.findings import Finding
from onnxscan.infer.given import as_numbers
from onnxscan.infer.inputs import checked_shapes
from onnxscan.render.text import counted
from onnxscan.report.deconv import CaseResult, DeconvCheck
from onnxscan.runtime.device import Device
from onnxscan.support.arguments import FilePath, InputShapes, InputValues, Request, Source, public
from onnxscan.support.outputs import protect
from onnxscan.support.progress import Progress

_JUDGED = "agree", "differ"


@public
def check_deconv(
    model: Source | None = None,
    inputs: InputShapes | None = None,
    dims: Mapping[str, int] | None = None,
    *,
    values: InputValues | None = None,
    sweep: int | None = None,
    seed: int = 0,
    exported: bool = False,
    require: str | Iterable[str] | None = None,
    mxnet_python: FilePath | None = None,
    timeout: float | None = None,
    threads: int | None = None,
    **layer: Any,
) -> DeconvCheck:
    """Check transposed convolutions in PyTorch, MXNet and onnxruntime against a float64 reference.

    The cases are those of the `model`, so many random ones with `sweep`, the one that further keywords such as
    `kernel` and `stride` describe, or else two classic ones. The backends that you `require` must run and agree.
    """
    Device(timeout=timeout, threads=threads)
    names = [*NATIVE, *(EXPORTED if exported else ())]
    required = " ".join([require] if isinstance(require, str) else require or ()).lower().replace(",", " ").split()
    if unknown := [name for name in required if name not in names]:
        raise UsageError(f"--require takes {', '.join(names)}, not {unknown[0]}")
    python = None if mxnet_python is None else Path(mxnet_python)
    if python:
        protect(python.expanduser())
    request = Request(inputs, dims, values)
    cases, notes, assumed = cases_for(model, request, sweep, checked_layer(layer), seed)
    rows = []
    with (
        tempfile.TemporaryDirectory(prefix="onnxscan-") as folder,
        closing(Backends(Path(folder), python, timeout or 300, threads)) as backends,
        Progress("Checking", len(cases)) as progress,
    ):
        differs = cache(lambda name, case: backends.judge(case, [name])[name].status == "differ")
        if cases:
            backends.launch()
        for case in cases:
            verdicts = backends.judge(case, names)
            for name in [name for name, verdict in verdicts.items() if verdict.status == "differ"]:
                small = shrink(case, partial(differs, name))
                is_a_models_own = case.node and not small
                arguments = _as_typed(model, request, seed) if is_a_models_own else " ".join((small or case).options())
                shrunk, repeat = small.config() if small else None, _command(arguments, name, python)
                verdicts[name] = replace(verdicts[name], shrunk=shrunk, repeat=repeat)
            rows.append(CaseResult(case.config(), verdicts))
            progress.advance()
    versions = {name: worker.version for name, worker in backends.workers.items()}
    result = DeconvCheck(notes=notes, assumed_dims=assumed, required=required, versions=versions, cases=rows)
    return result.judged(_findings(rows, names, required))


def _findings(rows: list[CaseResult], names: list[str], required: list[str]) -> Iterator[Finding]:
    for name in names:
        if differing := [row.config for row in rows if row.backends[name].status == "differ"]:
            message = f"{name} differs from the float64 reference in {counted(len(differing), 'case')}."
            nodes = tuple(layer.node for layer in differing if layer.node)
            yield Finding(code="outputs_differ", message=message, nodes=nodes)
        not_run = [row.backends[name] for row in rows if row.backends[name].status not in _JUDGED]
        if name in required and (not_run or not rows):
            cause = not_run[0].reason if not_run else "there is no case"
            yield Finding(code="not_checked", message=f"--require asks for {name}, which did not run: {cause}.")
    if unjudged := [row.config for row in rows if all(x.status not in _JUDGED for x in row.backends.values())]:
        nodes = tuple(layer.node for layer in unjudged if layer.node)
        if nodes or len(unjudged) == len(rows):  # A sweep also draws layers that no framework has.
            yield Finding(code="not_checked", message=f"No backend ran {counted(len(unjudged), 'case')}.", nodes=nodes)


def _as_typed(model: Source | None, request: Request, seed: int) -> str:
    """The arguments that repeat the cases of a model."""
    words = [str(model) if isinstance(model, str | os.PathLike) else "MODEL.onnx"]
    words += [f"--input={name}:{list(shape)}" for name, shape in checked_shapes(request.inputs).items()]
    words += [f"--dim={name}={size}" for name, size in (request.dims or {}).items()]
    for name, value in (request.values or {}).items():
        words.append(f"--value={name}={','.join(map(str, as_numbers(name, value).flat))}")
    return shlex.join([*words, f"--seed={seed}"])


def _command(arguments: str, backend: str, mxnet_python: Path | None) -> str:
    words = ["onnxscan check-deconv", arguments]
    if backend in EXPORTED:
        words.append("--exported")
    if "mxnet" in backend:
        settings = [f"{key}={shlex.quote(value)}" for key, value in os.environ.items() if key.startswith("MXNET_")]
        words = [*settings, *words]
        if mxnet_python:
            words.append(f"--mxnet-python {shlex.quote(str(mxnet_python))}")
    return " ".join(words)
