"""The function behind `onnxscan fix`."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from onnxscan.analyses.prepared import PreparedModel
from onnxscan.backends.onnxruntime.releases.installed import release_named
from onnxscan.case import Case, opened
from onnxscan.checks import findings_in
from onnxscan.checks.trial.budget import Budget
from onnxscan.commands.fix.checker import complaint_about, was_there_before
from onnxscan.commands.fix.proof import NotProven, Proof, tolerance_for
from onnxscan.commands.fix.repairs import Goal, Repairs
from onnxscan.commands.fix.sides import Sides
from onnxscan.edit.faults import CannotRewrite
from onnxscan.edit.passes.opsets.lowering import LOWEST_OPSET
from onnxscan.edit.publish import files_written_for, write_edited
from onnxscan.errors import RunError, UsageError
from onnxscan.findings import Finding
from onnxscan.findings.codes import CODES, Topic
from onnxscan.findings.gate import CodeNames, Gate, gate_of
from onnxscan.graph.load import is_binary
from onnxscan.graph.opening import open_model
from onnxscan.infer.inputs import dimension_names, whole_number
from onnxscan.predict.options import prediction_options
from onnxscan.repair.draft import as_exported
from onnxscan.report.fix import Fix
from onnxscan.runtime.device import Device
from onnxscan.runtime.runner import Runner, runner_on
from onnxscan.support.arguments import FilePath, InputShapes, InputValues, Request, Sample, Source, TargetName, public
from onnxscan.support.outputs import reserving
from onnxscan.support.progress import Progress

_STAGES = "Checking", "Rewriting", "Checking the result", "Comparing"


@public
def fix(
    model: Source,
    inputs: InputShapes | None = None,
    dims: Mapping[str, int] | None = None,
    *,
    values: InputValues | None = None,
    write: FilePath | None = None,
    runtime: str | None = None,
    opset: int | None = None,
    target: TargetName | None = None,
    open: str | Sequence[str] | None = None,
    sample: Sample | Sequence[Sample] | None = None,
    ignore: CodeNames = None,
    seed: int = 0,
    timeout: float | None = None,
    threads: int | None = None,
) -> Fix:
    """Cure each finding of `check` that has a safe cure, and prove that the model still computes the same.

    `runtime` is a release of onnxruntime that must load it, such as "1.17", and `opset` the highest that it may have.
    With a GPU as the `target`, nodes that would fall to the CPU are rewritten. `open` names the dimensions that must
    take any size, such as "batch". `write` saves the result, if it is proven and passes `check`. Findings with the
    codes in `ignore` are left as they are, and do not keep it from being written.
    """
    gate = _gate_for(ignore)
    destination = _destination_for(write)
    goal = Goal(release_named(runtime), prediction_options(target), _opset(opset), _names_in(open), gate.ignore)
    samples = [sample] if isinstance(sample, str | os.PathLike | Mapping) else list(sample or ())
    device = Device("cpu", timeout=timeout, threads=threads)
    with (
        reserving(f"--write {write}", *files_written_for(destination)),
        opened(model, must_run=True) as prepared,
        runner_on(device) as runner,
        Progress(_STAGES[0], len(_STAGES)) as progress,
    ):
        request = Request(inputs, dims, values)
        cases = [Case(prepared, request, each) for each in samples] or [Case(prepared, request)]
        result = Fix(
            model=prepared.model.name,
            runtime=goal.release.name,
            target=goal.prediction.target.name if goal.prediction else None,
            tolerance=tolerance_for(cases[0].graph),
        )
        repairs = Repairs(cases[0], goal, device)
        progress.advance(label=_STAGES[1])
        try:
            repairs.make()
        except CannotRewrite as reason:
            nodes = (reason.node,) if reason.node else ()
            refusal = Finding(code="not_fixed", message=f"It cannot be rewritten: {reason}.", nodes=nodes)
            return result.judged([refusal, *(each for each in repairs.found if not each.cure)], gate)
        judge = _Judge(
            replace(result, changes=repairs.draft.editor.repairs), repairs, goal, gate, cases, runner, progress, seed
        )
        write_edited(
            repairs.draft.editor.model, repairs.last_passes(), destination, judge.objection_to, keeps_external=True
        )
    return replace(judge.result, written=str(destination)) if destination and judge.result.passed else judge.result


def _gate_for(ignore: CodeNames) -> Gate:
    gate = gate_of(None, ignore, fails_on_warnings=True)
    for code in sorted(gate.ignore):
        if CODES[code].topic is not Topic.MODEL:
            raise UsageError(f"--ignore takes findings of check, and {code} is none. The proof cannot be skipped")
    return gate


def _destination_for(write: FilePath | None) -> Path | None:
    destination = None if write is None else Path(write).expanduser()
    if destination and not is_binary(destination):
        raise UsageError(f"--write saves a binary model, and {write} would be read as text. End its name with .onnx")
    return destination


def _opset(given: int | None) -> int | None:
    if given is not None and whole_number(given, "the opset") < LOWEST_OPSET:
        raise UsageError(f"the lowest opset that a model can be brought to is {LOWEST_OPSET}, not {given}")
    return given


def _names_in(given: str | Sequence[str] | None) -> list[str]:
    texts = [given] if isinstance(given, str) else given or ()
    return list(dict.fromkeys(name.strip() for text in texts for name in str(text).split(",") if name.strip()))


@dataclass
class _Judge:
    """Checks and proves the repaired file, and adds the findings and the figures of the proof to `result`."""

    result: Fix
    repairs: Repairs
    goal: Goal
    gate: Gate
    cases: Sequence[Case]
    runner: Runner
    progress: Progress
    seed: int

    def objection_to(self, path: Path) -> Finding | None:
        self.progress.advance(label=_STAGES[2])
        repaired = self._case_of(path)
        findings = findings_in(self.goal.context_of(repaired, replace(self.runner.device, name="auto")))
        findings = [replace(finding, cure=None) for finding in findings]
        if not self.gate.failed_on(findings):
            self.progress.advance(label=_STAGES[3])
            try:
                with self.runner.one_process(Budget(repaired.prepared, None, 1).hard_limit):
                    findings += self._proof(repaired, path)
            except RunError as error:
                findings.append(Finding(code="not_compared", message=f"Nothing was proven: {error}."))
        self.result = self.result.judged(findings, self.gate)
        return next(iter(self.result.failures), None)

    def _case_of(self, path: Path) -> Case:
        """Open the repaired file at the user's sizes. An opened dimension has the size of the export."""
        prepared = PreparedModel(open_model(path))
        first = self.cases[0]
        accepted = dimension_names(prepared.model)[1]
        opened_now = {} if first.request.inputs else self.repairs.draft.opened
        dims = {name: size for name, size in {**opened_now, **(first.request.dims or {})}.items() if name in accepted}
        return Case(prepared, first.request._replace(dims=dims), first.sample or None)

    def _proof(self, repaired: Case, path: Path) -> Iterator[Finding]:
        original = self.cases[0]
        draft = self.repairs.draft
        result = self.result
        if complaint := complaint_about(path, self.runner):
            if not was_there_before(complaint, [original.model, self.repairs.after_the_nodes], self.runner):
                yield Finding(code="not_fixed", message=f"onnx's checker refuses the result: {complaint}")
                return
            result = replace(result, notes=(f"onnx's checker refuses it, as it does the original: {complaint}",))
        sides = Sides(self.runner)
        codes = {change.code for change in result.changes}
        fails = any(x.code == "does_not_run" and x.cure in ("padding", "declarations") for x in self.repairs.found)
        references = sides.references(as_exported(original), fails or "slope" in codes, "slope" in codes)
        proof = Proof(sides, references, sides.repaired(repaired.graph), draft.batch)
        try:
            proof.carry_out(self.cases, self.seed, {node for change in result.changes for node in change.nodes})
        except NotProven as failure:
            yield failure.finding
        error = max((distance.error for distance in proof.distances), default=math.inf)
        self.result = replace(
            result,
            error=error if math.isfinite(error) else None,
            compared_at=tuple(proof.compared_at),
            reference=proof.reference.kind if proof.distances else None,
            notes=(*result.notes, *proof.notes, *self._notes()),
        )

    def _notes(self) -> Iterator[str]:
        if opened_now := self.repairs.draft.opened:
            names = " and ".join(opened_now)
            yield (
                f"The original runs at one size of {names}, so at others the result is only shown to run. "
                "A number that was worked out from that size, such as the divisor of a mean, has stayed."
            )
        own = self.cases[0].model.opsets[""]
        if self.goal.opset and own < self.goal.opset:
            yield f"Its opset of {own} is below {self.goal.opset} already."
