"""From the results of the jobs to rows that are judged, and to the verdict on the whole audit."""

import logging
import math
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from onnxscan.commands.audit.baseline import Baseline
from onnxscan.commands.audit.budgets import overruns
from onnxscan.commands.audit.job import Job
from onnxscan.commands.audit.schedule import Workers
from onnxscan.commands.audit.settings import Settings
from onnxscan.findings import Finding
from onnxscan.findings.codes import ERROR
from onnxscan.findings.gate import Gate
from onnxscan.report.audit import Audit, AuditRow
from onnxscan.stored.reports import from_json

_log = logging.getLogger("onnxscan")
_FURTHER_TRIES = 2
_OVER_A_LIMIT = "over_budget", "regression"


@dataclass(eq=False)
class Auditor:
    jobs: Mapping[str, Job]
    settings: Mapping[str, Settings]
    """These two are by the model's name. A model that is gone has settings, and no job."""
    workers: Workers
    baseline: Baseline | None
    gate: Gate

    def rows(self) -> Iterator[AuditRow]:
        """In the order of their paths."""
        with closing(self._scanned()) as arriving:
            scanned: Iterator[AuditRow] = arriving
            at_baseline: dict[str, AuditRow] = {}
            if self.baseline or any("latency_ms" in own.budgets for own in self.settings.values()):
                rows = list(arriving)  # What follows may measure, which needs an idle machine.
                at_baseline = self._at_the_baselines_sizes(rows)
                scanned = iter([self._within_its_limits(row, row.path not in at_baseline) for row in rows])
            for name in sorted(self.settings):
                row = next(scanned) if name in self.jobs else _gone(name)
                yield self._judged(row, at_baseline.get(name, row))
            next(scanned, None)  # Its warnings come at its end.

    def _scanned(self) -> Generator[AuditRow, None, None]:
        unused = {name: "a dimension" for job in self.jobs.values() for name in job.request.dims or ()}
        unused |= {name: "an input" for job in self.jobs.values() for name in job.request.values or ()}
        with closing(self.workers.results(list(self.jobs.values()))) as results:
            for result in results:
                unused = {name: kind for name, kind in unused.items() if name not in result["names"]}
                yield from_json(result["row"], AuditRow)
        for name, kind in sorted(unused.items()):
            _log.warning("No model has %s named %r, so setting it changed nothing.", kind, name)

    def _rows_of(self, jobs: Sequence[Job]) -> list[AuditRow]:
        return [from_json(result["row"], AuditRow) for result in self.workers.results(jobs)]

    def _at_the_baselines_sizes(self, rows: Sequence[AuditRow]) -> dict[str, AuditRow]:
        """For the models whose rows are at other sizes."""
        jobs = []
        for row in rows:
            if self.baseline and (request := self.baseline.request_for(row)):
                job = self.jobs[row.path]
                jobs.append(Job(job.name, job.file, request, replace(job.options, prediction=None)))
        scanned = zip(self._rows_of(jobs), jobs, strict=True)
        return {job.name: self._at_its_best(row, job, math.inf, is_comparable=True) for row, job in scanned}

    def _within_its_limits(self, row: AuditRow, is_comparable: bool) -> AuditRow:
        budget = self.settings[row.path].budgets.get("latency_ms", math.inf)
        return self._at_its_best(row, self.jobs[row.path], budget, is_comparable)

    def _at_its_best(self, row: AuditRow, job: Job, budget: float, is_comparable: bool) -> AuditRow:
        """Machines are noisy, so a time that would fail gets further tries."""
        for _ in range(_FURTHER_TRIES):
            slowdowns = self.baseline.slowdowns(row) if self.baseline and is_comparable else ()
            has_slowed = any(finding.code == "regression" for finding in slowdowns)
            if row.measured is None or not (has_slowed or row.measured.latency_ms > budget):
                break
            _log.info("%r was too slow, and is measured again.", job.name)
            (again,) = self._rows_of([job])
            if again.measured and again.measured.latency_ms < row.measured.latency_ms:
                row = again
        return row

    def _judged(self, row: AuditRow, comparable: AuditRow) -> AuditRow:
        own = self.settings[row.path]
        found: list[Finding] = []
        if row.totals:
            found += overruns(row, own.budgets)
        if row.totals and self.baseline:
            found += self.baseline.findings_of(row, comparable)
        row = row.judged(found, self.gate._replace(ignore=self.gate.ignore | own.ignore))
        errors = [each for each in (row.failures if row.totals else row.findings) if each.severity == ERROR]
        if faults := [each for each in errors if each.code not in _OVER_A_LIMIT]:
            return replace(row, status="failed", error=faults[0].message)
        return replace(row, status="over_budget") if errors else row


def _gone(name: str) -> AuditRow:
    fix = "Bring it back, or renew the baseline."
    gone = Finding(code="missing_model", message=f"The baseline has {name}, which is gone.", fix=fix)
    return AuditRow(path=name, status="failed", findings=(gone,))


class AuditRun(Iterator[AuditRow]):
    """Yields the rows as they are done. Asking for the verdict waits for all of them."""

    def __init__(self, auditor: Auditor, findings: Sequence[Finding]) -> None:
        """The findings are those that belong to no model."""
        self._gate, self._findings = auditor.gate, findings
        self._arriving = auditor.rows()
        self._rows: list[AuditRow] = []
        self._expected, self._yielded = len(auditor.settings), 0

    def __next__(self) -> AuditRow:
        if self._yielded == len(self._rows):
            self._rows.append(next(self._arriving))
        self._yielded += 1
        return self._rows[self._yielded - 1]

    @cached_property
    def result(self) -> Audit:
        self._rows += self._arriving
        audit = Audit(models=tuple(self._rows)).judged(self._findings, self._gate)
        has_all_rows = len(self._rows) == self._expected  # An error that the caller caught has ended it early.
        return replace(audit, passed=audit.passed and has_all_rows and all(row.passed for row in self._rows))

    @property
    def passed(self) -> bool:
        return self.result.passed

    @property
    def findings(self) -> tuple[Finding, ...]:
        return self.result.findings

    def to_dict(self) -> dict[str, Any]:
        return self.result.to_dict()
