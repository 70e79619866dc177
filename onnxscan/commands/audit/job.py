"""The work on one model. It gives plain text and numbers, which can come from any process and be kept on disk."""

import gc
import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypedDict

from onnxscan.backends.onnxruntime.releases.installed import release_named
from onnxscan.backends.onnxruntime.releases.table import releases
from onnxscan.case import Case, opened
from onnxscan.checks import findings_in
from onnxscan.checks.context import CheckContext
from onnxscan.commands.rows import declared_shapes, row_of
from onnxscan.errors import DeviceError, OnnxScanError
from onnxscan.findings import Finding, one_for_each_code
from onnxscan.findings.codes import CODES, WARNING, Topic
from onnxscan.graph.opening import open_model
from onnxscan.infer.inputs import dimension_names
from onnxscan.report import Report
from onnxscan.report.audit import AGAINST, AuditRow
from onnxscan.runtime.device import Device
from onnxscan.scanning.pipeline import Options, analyse
from onnxscan.support.arguments import Request, Sample
from onnxscan.support.files import stamp


@dataclass(frozen=True)
class Job:
    """With the files that it names, this is all that a row depends on."""

    name: str
    file: Path
    request: Request
    """The model takes only those dimensions and values of it that it has."""
    options: Options
    sample: Sample | None = None
    against: Path | None = None
    """The model that its outputs are held against."""
    has_weights_on_the_hub: bool = False
    trial_device: Device | None = None
    """With None, the model is not tried in onnxruntime."""

    @property
    def timeout(self) -> float | None:
        return self.trial_device.timeout if self.trial_device else None

    @property
    def measures(self) -> bool:
        return "measure" in self.options.analyses


class JobResult(TypedDict, total=False):
    row: str
    """As JSON, and not yet judged."""
    stamps: dict[str, list[int] | None]
    """Of the files that the row rests on."""
    names: list[str]
    """Those of the job's dimensions and values that the model has."""
    may_be_kept: bool
    """A time is never kept, and neither is a failure, which may not happen again."""
    needs_the_machine: bool
    """Whether it lacked memory that it might have had with no other job beside it."""
    short_timeouts: list[float | None]
    """The job's own, if a run was left out that a longer one would allow."""
    no_device: str
    """In place of all the above: why the device that was asked for cannot be used."""


def start() -> None:
    """Once in each worker: what is imported stays, so collections need not look at it."""
    gc.freeze()


def handle(job: Job, processes: int) -> JobResult:
    """So many `processes` share this machine."""
    try:
        return _audited(job, processes)
    except DeviceError as error:
        return {"no_device": str(error)}
    except OnnxScanError as error:
        return failure(job, str(error).replace(str(job.file), job.name))
    finally:
        gc.collect()  # A graph is full of cycles. Freeing each at once keeps a worker's memory flat.


def failure(job: Job, error: str) -> JobResult:
    row = AuditRow(path=job.name, status="failed", findings=(Finding(code="scan_failed", message=error),))
    return {"row": json.dumps(row.to_dict()), "names": [*(job.request.dims or ()), *(job.request.values or ())]}


def _audited(job: Job, processes: int) -> JobResult:
    """Each file is stamped before it is read, so that a change during the scan shows the next time."""
    stamps = {str(file): stamp(file) for file in (job.file, job.against, job.sample) if isinstance(file, Path)}
    with opened(job.file) as prepared:
        model = prepared.model
        sources = [*model.sources(), *(open_model(job.against).sources() if job.against else ())]
        stamps = {str(file): stamp(file) for file in sources} | stamps
        dims = {name: size for name, size in (job.request.dims or {}).items() if name in dimension_names(model)[1]}
        values = {name: value for name, value in (job.request.values or {}).items() if name in model.body.inputs}
        request = job.request._replace(dims=dims, values=values)
        case = Case(prepared, request, job.sample)
        report, evaluation = analyse(case, job.options)
        release, prediction = release_named(None), job.options.prediction
        context = CheckContext(
            case,
            evaluation,
            release,
            prediction,
            report.predicted,
            job.has_weights_on_the_hub,
            job.trial_device,
            processes,
            sizes_are_for_counting=True,
        )
        findings = [*_on_counting(report), *findings_in(context)]
        loads = {name: context.evidence.loading(each).loads for name, each in releases().items()}
        trial = context.trial
        row = replace(
            row_of(report, job.name),
            declared_shapes=declared_shapes(model),
            oldest_runtime=next((name for name in loads if loads[name]), None),
            unknown_runtimes=tuple(name for name in loads if loads[name] is None),
            ran=tuple(trial.ran) if trial else (),
            findings=(*findings, *_unexplained_bounds(report, findings)),
        )
    if job.against:
        row = _with_output_error(row, job, job.against, request)
    has_failed = any(finding.code in ("run_failed", "not_compared") for finding in row.findings)
    was_stopped = trial is not None and trial.was_stopped
    needs_the_machine = trial is not None and trial.lacked_memory and processes > 1
    return {
        "row": json.dumps(row.to_dict()),
        "stamps": stamps,
        "names": [*dims, *values],
        "may_be_kept": not (job.measures or has_failed or was_stopped or needs_the_machine),
        "needs_the_machine": needs_the_machine,
        "short_timeouts": [job.timeout] if trial and trial.lacked_time else [],
    }


def _on_counting(report: Report) -> Iterator[Finding]:
    """Each uncounted operator, and then the first of each other code."""
    found = [note for note in report.diagnostics if CODES[note.code].topic is Topic.COUNTING]
    yield from (note for note in found if note.code == "no_cost_rule")
    yield from one_for_each_code(note for note in found if note.code != "no_cost_rule")


def _unexplained_bounds(report: Report, findings: list[Finding]) -> Iterator[Finding]:
    """So that a figure that is only a bound always has a warning, which fails --strict."""
    for finding in findings:
        is_uncounted = finding.severity == WARNING and CODES[finding.code].topic is Topic.COUNTING
        is_faulty = finding.code == "invalid_graph" and not report.complete
        if (is_uncounted and finding.code != "beyond_table") or is_faulty:
            return
    if uncounted := tuple(node.name for node in report.nodes if not node.complete):
        message = f"The totals are lower bounds, since the node {uncounted[0]} cannot be counted. A scan says why."
        yield Finding(code="lower_bound", message=message, nodes=uncounted)
    elif report.predicted and report.predicted.capacity_bytes and not report.predicted.complete:
        message = f"The predicted memory is a lower bound, so it is not sure to fit {report.predicted.target}."
        yield Finding(code="lower_bound", message=message)


def _with_output_error(row: AuditRow, job: Job, against: Path, request: Request) -> AuditRow:
    from onnxscan.commands.compare.error import output_distance  # It takes a while to import.

    row = replace(row, analyses=(*row.analyses, AGAINST.name))
    try:
        distance = output_distance(job.file, against, request, job.sample, replace(job.options.device, name="cpu"))
    except OnnxScanError as problem:
        reason = str(problem).replace(str(job.file), job.name).replace(str(against), against.name)
    else:
        if distance.reason is None:
            return replace(row, output_error=distance.error)
        reason = distance.reason
    message = f"Its outputs cannot be held against those of {against.name}: {reason}."
    return replace(row, findings=(*row.findings, Finding(code="not_compared", message=message)))
