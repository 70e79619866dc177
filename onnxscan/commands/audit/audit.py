"""Audit many models: a row for each, in the order of their paths."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import platformdirs

from onnxscan.checks.context import needs_met_by
from onnxscan.checks.weights import FROM_THE_WEIGHTS
from onnxscan.commands.audit.baseline import Baseline, read_baseline
from onnxscan.commands.audit.cache import RowCache
from onnxscan.commands.audit.find import Found, find_models, missing_among
from onnxscan.commands.audit.job import Job
from onnxscan.commands.audit.schedule import Workers
from onnxscan.commands.audit.settings import Settings, matches, plain_values, read_settings, settings_for
from onnxscan.commands.audit.verdict import Auditor, AuditRun
from onnxscan.errors import UsageError
from onnxscan.findings import Finding
from onnxscan.findings.codes import Need, Topic
from onnxscan.findings.gate import CodeNames, gate_of
from onnxscan.graph.opening import open_model
from onnxscan.infer.inputs import checked_shapes, whole_number
from onnxscan.ops.user import has_user_rules
from onnxscan.predict.options import PredictionOptions, prediction_options
from onnxscan.predict.predictor import Predictor
from onnxscan.render.text import counted
from onnxscan.report.audit import AGAINST, AUDIT_FIGURES
from onnxscan.report.catalogue import is_predicted
from onnxscan.runtime.device import Device
from onnxscan.runtime.samples import read_arrays
from onnxscan.scanning.pipeline import Options, asked_for
from onnxscan.support.arguments import FilePath, InputShapes, InputValues, Request, Sample, TargetName, public
from onnxscan.support.notation import parse_share
from onnxscan.support.outputs import protect

_log = logging.getLogger("onnxscan")


@public
def audit(
    paths: FilePath | Sequence[FilePath],
    *,
    inputs: InputShapes | None = None,
    dims: Mapping[str, int] | None = None,
    values: InputValues | None = None,
    config: FilePath | None = None,
    baseline: FilePath | None = None,
    max_increase: float | str | None = None,
    max_slowdown: float | str | None = None,
    sample: Sample | None = None,
    against: FilePath | None = None,
    fail_on: CodeNames = None,
    ignore: CodeNames = None,
    strict: bool = False,
    run: bool | None = None,
    convention: str = "standard",
    target: TargetName | None = None,
    dtype: str | None = None,
    engine: str | None = None,
    host: TargetName | None = None,
    device: str = "auto",
    timeout: float | None = None,
    threads: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    cache: FilePath | bool = True,
    **analyses: bool,
) -> AuditRun:
    """Yield a row for each model in these files, folders and globs. The keywords are the options of `onnxscan audit`.

    Each model is tried in onnxruntime, unless `run` is False. With `run=True`, a run also settles its shapes.
    Further keywords, such as `sparsity=True`, turn on analyses as they do for `scan`.
    A model that cannot be scanned gives a `failed` row. Wrong arguments raise at once, before any model is scanned.
    The iterator also has `passed` and `to_dict()`, for the whole audit.
    """
    for_trials = Device(device, timeout=timeout, threads=threads)
    if jobs is not None and jobs < 1:
        raise UsageError(f"the number of jobs must be at least 1, not {jobs}")
    given = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if not given or not all(isinstance(each, str | os.PathLike) for each in given):
        raise UsageError("name at least one path, each as a text or a Path")
    if max_slowdown is not None:
        analyses["measure"] = True
    gate, prediction = gate_of(fail_on, ignore, strict), prediction_options(target, dtype, engine, host)
    common = Options((), convention, bool(run), Device(device, threads=threads), prediction)
    patterns = read_settings(Path(config)) if config else {}
    base = Settings(
        checked_shapes(inputs),
        {name: whole_number(size, f"the dimension {name}") for name, size in (dims or {}).items()},
        plain_values(values or {}),
        sample=Path(sample).expanduser().absolute() if isinstance(sample, str | os.PathLike) else sample,
    )

    def options_for(own: Settings) -> Options:
        asked = asked_for(**analyses | _needed_by(own.budgets))
        return replace(common, analyses=asked, run=bool(run) or own.sample is not None)

    reads_weights = any(options_for(own).needs_weights for own in (base, *patterns.values()))
    models = find_models(given, reads_weights or against is not None or not gate.fail_on.isdisjoint(FROM_THE_WEIGHTS))
    before = _baseline(baseline, max_increase, max_slowdown, models, convention)
    missing = missing_among(before.rows, given, models) if before else []
    settings = {name: settings_for(name, base, patterns) for name in (*models, *missing)}
    original = None if against is None else _original(against, models)
    work = {}
    for name, (file, has_weights_on_the_hub) in models.items():
        own = settings[name]
        request = Request(own.inputs, own.dims, own.values)
        work[name] = Job(
            name,
            file,
            request,
            options_for(own),
            own.sample,
            original,
            has_weights_on_the_hub,
            None if run is False else for_trials,
        )
    _check_samples([base, *patterns.values()], settings.values())
    _check_budgets({key for own in settings.values() for key in own.budgets}, config, prediction, original)
    gate.check_can_fire([Topic.MODEL, Topic.COUNTING, Topic.AUDIT], _needs_met(list(work.values()), settings, before))
    if prediction:
        for note in Predictor(prediction).notes():
            _log.info("%s", note)
    workers = Workers(RowCache(_cache_folder(cache)), jobs, scheduler, timeout or 600)
    return AuditRun(Auditor(work, settings, workers, before, gate), list(_unused_patterns(patterns, settings, config)))


def _original(against: FilePath, models: Mapping[str, Found]) -> Path:
    """By its name in the audit, or by its path."""
    found = models.get(os.fspath(against)) or models.get(f"{os.fspath(against)}.onnx")
    path = open_model(found.path if found else against).path
    assert path is not None
    return path.absolute()


def _check_samples(named: Iterable[Settings], used: Iterable[Settings]) -> None:
    """Raises here, and not once for each model. A sample that no model uses today is still the user's."""
    protect(*(own.sample for own in named if isinstance(own.sample, Path)))
    for sample in {id(own.sample): own.sample for own in used}.values():
        if sample is not None:
            read_arrays(sample)


def _check_budgets(
    keys: set[str], config: FilePath | None, prediction: PredictionOptions | None, original: Path | None
) -> None:
    if original is None and "output_error" in keys:
        raise UsageError(f"{config} has a budget on output_error. Add --against, to say which model is right")
    if prediction is None and any(map(is_predicted, keys)):
        raise UsageError(f"{config} has a budget on a predicted figure. Add --target, to say for which device")


def _needs_met(jobs: list[Job], settings: Mapping[str, Settings], baseline: Baseline | None) -> set[Need]:
    met = {
        Need.BASELINE: baseline,
        Need.COMPARISON: baseline or jobs[0].against,
        Need.TIMES: baseline and baseline.max_slowdown is not None,
        Need.BUDGET: any(own.budgets for own in settings.values()),
        Need.RUN: any(job.options.run or job.measures for job in jobs),
        Need.MEASURE: any(job.measures for job in jobs),
        Need.SPARSITY: any("sparsity" in job.options.analyses for job in jobs),
    }
    return needs_met_by(jobs[0].options.prediction, jobs[0].trial_device is not None) | {
        need for need, is_met in met.items() if is_met
    }


def _unused_patterns(
    patterns: Mapping[str, Settings], names: Iterable[str], config: FilePath | None
) -> Iterator[Finding]:
    for pattern, own in patterns.items():
        if not any(matches(pattern, name) for name in names):
            _log.warning("The pattern %r of %s matches no model.", pattern, config)
            if own.budgets:
                yield Finding(
                    code="unused_budget", message=f"No model matches {pattern}, so its budgets hold for none."
                )


def _needed_by(budgets: Mapping[str, float]) -> dict[str, bool]:
    """A budget turns on the analysis that it needs."""
    needed = (AUDIT_FIGURES[key].analysis for key in budgets)
    return {analysis: True for analysis in needed if analysis and analysis not in ("predict", AGAINST.name)}


def _cache_folder(cache: FilePath | bool) -> Path | None:
    """There is no telling whether a user's rule changed, so with one nothing is kept."""
    if cache is False or has_user_rules():
        return None
    return platformdirs.user_cache_path("onnxscan") / "audit" if cache is True else Path(cache).expanduser()


def _baseline(
    path: FilePath | None, max_increase: object, max_slowdown: object, models: Mapping[str, Found], convention: str
) -> Baseline | None:
    if path is None:
        if max_increase is not None or max_slowdown is not None:
            option = "--max-slowdown" if max_increase is None else "--max-increase"
            raise UsageError(f"{option} needs a --baseline to compare with")
        return None
    increase = parse_share(max_increase or 0, "an increase", may_be_zero=True)
    slowdown = None if max_slowdown is None else parse_share(max_slowdown, "a slowdown", may_be_zero=True)
    rows = read_baseline(Path(path))
    if rows.keys().isdisjoint(models):
        raise UsageError(f"{path} has none of these models, such as {next(iter(models))}. Audit the same folder")
    if others := {row.convention for row in rows.values() if row.totals} - {convention}:
        raise UsageError(f"the baseline counts FLOPs by the {min(others)} convention. Pass the same --convention")
    if slowdown is not None and not any(row.measured for row in rows.values()):
        raise UsageError(f"--max-slowdown could never fail, as {path} has no measured time. Renew it with --measure")
    if left_out := sorted(rows.keys() - models.keys()):
        _log.warning("This audit lacks %s of the baseline, first %r.", counted(len(left_out), "model"), left_out[0])
    return Baseline(rows, increase, slowdown)
