"""The work on one model. A job and its result are plain JSON, so that they can go to any process or machine."""

import gc
import math
from dataclasses import fields
from pathlib import Path
from typing import Any, TypedDict

from onnxscan.errors import DeviceError, OnnxScanError
from onnxscan.graph.model import Model
from onnxscan.graph.opening import open_model
from onnxscan.infer.inputs import dimension_names
from onnxscan.predict.options import PredictionOptions
from onnxscan.render.top_modules import top_modules
from onnxscan.report import Diagnostic
from onnxscan.report.analyses import OnAuditRows
from onnxscan.report.audit import AGAINST, AuditRow
from onnxscan.report.diff import GROUP_FIGURES
from onnxscan.runtime.device import Device
from onnxscan.scanning.pipeline import Options, analyse
from onnxscan.sizing.choose import Request
from onnxscan.sizing.hints import config_paths
from onnxscan.support.files import stamp
from onnxscan.tools.audit.findings import findings_of, oldest_runtime
from onnxscan.tools.audit.interface import declared_shapes
from onnxscan.tools.groups import by_module, by_operator


class Job(TypedDict):
    name: str
    file: str
    inputs: dict[str, tuple[int, ...]]
    dims: dict[str, int]
    values: dict[str, Any]
    sample: str | None
    against: str | None
    """The model that its outputs are held against."""
    device: str
    threads: int | None
    analyses: tuple[str, ...]
    run: bool
    convention: str
    reads_weights: bool
    prediction: dict[str, Any] | None


class Result(TypedDict, total=False):
    row: dict[str, Any]
    stamps: dict[str, list[int] | None]
    """Of the files that the row rests on."""
    names: list[str]
    """Those of the job's dimensions and values that the model has."""
    no_device: str
    """In place of all the above: why the device that was asked for cannot be used."""


def measures(job: Job) -> bool:
    return "measure" in job["analyses"]


def start() -> None:
    """Once in each worker: what is imported stays, so collections need not look at it."""
    gc.freeze()


def handle(job: Job) -> Result:
    try:
        return _audited(job)
    finally:
        gc.collect()  # A graph is full of cycles. Freeing each at once keeps a worker's memory flat.


def _audited(job: Job) -> Result:
    path = Path(job["file"])
    stamps = {str(path): stamp(path)}  # Before reading, so that a change during the scan shows the next time.
    try:
        model = open_model(path)
        beside = (path.parent / name for name in model.weight_files())
        stamps |= {str(file): stamp(file) for file in (*beside, *config_paths(path))}
        stamps |= {file: stamp(Path(file)) for file in (job["sample"], job["against"]) if file}
        dims = {name: size for name, size in job["dims"].items() if name in dimension_names(model)[1]}
        values = {name: value for name, value in job["values"].items() if name in model.body.inputs}
        device = Device(job["device"], threads=job["threads"])
        prediction = PredictionOptions.from_dict(job["prediction"]) if job["prediction"] else None
        options = Options(
            tuple(job["analyses"]),
            job["convention"],
            job["run"],
            job["sample"],
            device=device,
            values=values,
            prediction=prediction,
        )
        analysed = analyse(model, job["inputs"] or None, dims, options)
        findings = findings_of(analysed, prediction, job["reads_weights"])
        output_error, problems = _against(model, job, Request(job["inputs"] or None, dims, values), device)
    except DeviceError as error:
        return {"no_device": str(error)}
    except OnnxScanError as error:
        return failure(job, str(error).replace(str(path), job["name"]))
    report = analysed.report
    failed = [note.message for note in report.diagnostics if note.code in ("run_failed", "measure_failed")]
    status = "ok" if report.complete else "partial"
    nodes = [
        {key: getattr(node, key) for key in ("module", "op_type", "domain", *GROUP_FIGURES)} for node in report.nodes
    ]
    row = AuditRow(
        path=job["name"],
        status="failed" if failed else status,
        error=next(iter(failed), None),
        exporter=report.exporter,
        opset=report.opset,
        convention=report.convention,
        inputs=report.inputs,
        assumed_dims=report.assumed_dims,
        values=report.values,
        other_branches=report.other_branches,
        complete=report.complete,
        totals=report.totals,
        findings=(*problems, *findings),
        top_modules=top_modules(report),
        outputs=report.outputs,
        declared_shapes=declared_shapes(model),
        by_module=by_module(nodes),
        by_operator=by_operator(nodes),
        oldest_runtime=oldest_runtime(analysed.evaluation.graph, prediction),
        output_error=output_error,
        analyses=(*report.analyses, AGAINST.name) if job["against"] else report.analyses,
        **{item.name: getattr(report, item.name) for item in fields(OnAuditRows)},
    )
    return {"row": row.to_dict(), "stamps": stamps, "names": [*dims, *values]}


def _against(model: Model, job: Job, request: Request, device: Device) -> tuple[float | None, list[Diagnostic]]:
    """The error of its outputs, or why there is none."""
    if job["against"] is None:
        return None, []
    from onnxscan.tools.compare.error import output_error  # It takes a while to import.

    try:
        error = output_error(model, open_model(job["against"]), request, job["sample"], device)
    except OnnxScanError as problem:
        reason = str(problem)
    else:
        if math.isfinite(error):
            return error, []
        reason = "an output of one of them is missing, has another shape or is not finite"
    message = f"Its outputs cannot be held against those of {Path(job['against']).name}: {reason}."
    return None, [Diagnostic(code="not_compared", message=message)]


def failure(job: Job, error: str) -> Result:
    return {
        "row": AuditRow(path=job["name"], status="failed", error=error).to_dict(),
        "names": [*job["dims"], *job["values"]],
    }
