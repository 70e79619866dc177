"""The work on one model. A job and its result are plain JSON, so that they can go to any process or machine."""

import gc
import os
from pathlib import Path
from typing import Any, TypeAlias

from onnxscan.errors import DeviceError, OnnxScanError
from onnxscan.graph.inputs import dimension_names
from onnxscan.graph.structure import Model, open_model
from onnxscan.report.audit import AuditRow
from onnxscan.runtime.device import Device
from onnxscan.scanning.pipeline import Options, analyse
from onnxscan.tools.audit.checks import findings_of

Job: TypeAlias = dict[str, Any]
Result: TypeAlias = dict[str, Any]


def start(request: Job) -> None:
    """Once in each worker: what is imported stays, so collections need not look at it."""
    gc.freeze()


def handle(job: Job) -> Result:
    """Gives the `row`, the `stamps` of the files that it rests on, and which `dims` the model took."""
    try:
        return _audited(job)
    finally:
        gc.collect()  # A graph is full of cycles. Freeing each at once keeps a worker's memory flat.


def _audited(job: Job) -> Result:
    path = Path(job["file"])
    stamps = {str(path): stamp(path)}  # Before reading, so that a change during the scan shows the next time.
    try:
        model = open_model(path)
        stamps |= {str(file): stamp(file) for file in _weight_files(model, path)}
        dims = {name: size for name, size in job["dims"].items() if name in dimension_names(model)[1]}
        options = Options(**job["options"], device=Device(job["device"]))
        analysed = analyse(model, job["inputs"] or None, dims, options)
        findings = findings_of(analysed)
    except DeviceError as error:
        return {"no_device": str(error)}
    except OnnxScanError as error:
        return failure(job, str(error).replace(str(path), job["name"]))
    report = analysed.report
    failed = [note.message for note in report.diagnostics if note.code in ("run_failed", "measure_failed")]
    shared = ("exporter", "opset", "convention", "inputs", "assumed_dims", "complete", "totals", "analyses")
    row = AuditRow(
        path=job["name"],
        status="failed" if failed else "ok" if report.complete else "partial",
        error=next(iter(failed), None),
        findings=findings,
        **{name: getattr(report, name) for name in (*shared, "receptive_field", "measured")},
    )
    return {"row": row.to_dict(), "stamps": stamps, "dims": list(dims)}


def failure(job: Job, error: str) -> Result:
    return {"row": AuditRow(path=job["name"], status="failed", error=error).to_dict(), "dims": list(job["dims"])}


def stamp(path: Path) -> list[int] | None:
    """Changes whenever the file does, even if a copying tool keeps its size and modification time."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]


def _weight_files(model: Model, path: Path) -> set[Path]:
    records = (entry for stored in model.stored() for piece in stored.pieces for entry in piece.external_data)
    return {path.parent / name for name in {str(entry.value) for entry in records if entry.key == "location"}}
