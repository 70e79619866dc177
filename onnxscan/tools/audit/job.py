"""The work on one model. A job and its result are plain JSON, so that they can go to any process or machine."""

import gc
from dataclasses import fields
from pathlib import Path
from typing import Any, TypedDict

from onnxscan.errors import DeviceError, OnnxScanError
from onnxscan.graph.opening import open_model
from onnxscan.infer.inputs import dimension_names
from onnxscan.predict.options import PredictionOptions
from onnxscan.render.top_modules import top_modules
from onnxscan.report.analyses import OnAuditRows
from onnxscan.report.audit import AuditRow
from onnxscan.runtime.device import Device
from onnxscan.scanning.pipeline import Options, analyse
from onnxscan.sizing.hints import config_paths
from onnxscan.support.files import stamp
from onnxscan.tools.audit.findings import findings_of


class Job(TypedDict):
    name: str
    file: str
    inputs: dict[str, tuple[int, ...]]
    dims: dict[str, int]
    values: dict[str, Any]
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
        dims = {name: size for name, size in job["dims"].items() if name in dimension_names(model)[1]}
        values = {name: value for name, value in job["values"].items() if name in model.body.inputs}
        device = Device(job["device"], threads=job["threads"])
        prediction = PredictionOptions.from_dict(job["prediction"]) if job["prediction"] else None
        options = Options(
            tuple(job["analyses"]), job["convention"], job["run"], device=device, values=values, prediction=prediction
        )
        analysed = analyse(model, job["inputs"] or None, dims, options)
        findings = findings_of(analysed, prediction, job["reads_weights"])
    except DeviceError as error:
        return {"no_device": str(error)}
    except OnnxScanError as error:
        return failure(job, str(error).replace(str(path), job["name"]))
    report = analysed.report
    failed = [note.message for note in report.diagnostics if note.code in ("run_failed", "measure_failed")]
    status = "ok" if report.complete else "partial"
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
        findings=findings,
        top_modules=top_modules(report),
        analyses=report.analyses,
        **{item.name: getattr(report, item.name) for item in fields(OnAuditRows)},
    )
    return {"row": row.to_dict(), "stamps": stamps, "names": [*dims, *values]}


def failure(job: Job, error: str) -> Result:
    return {
        "row": AuditRow(path=job["name"], status="failed", error=error).to_dict(),
        "names": [*job["dims"], *job["values"]],
    }
