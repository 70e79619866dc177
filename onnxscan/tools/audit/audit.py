"""Audit many models: a row for each, in the order of their paths."""

import logging
import os
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from difflib import get_close_matches
from pathlib import Path
from typing import TypeAlias

import platformdirs

from onnxscan.analyses.cost import check_convention
from onnxscan.errors import DeviceError, UsageError
from onnxscan.infer.given import InputValues
from onnxscan.infer.inputs import InputShapes, by_name
from onnxscan.ops.user import has_user_rules
from onnxscan.predict.options import prediction_options
from onnxscan.predict.predictor import Predictor
from onnxscan.report.audit import AuditRow
from onnxscan.report.catalogue import MODEL_FIGURES, is_predicted
from onnxscan.report.saved import revive
from onnxscan.runtime.device import Device
from onnxscan.scanning.pipeline import Options, asked_for
from onnxscan.support.notation import parse_percent, parse_shape
from onnxscan.support.progress import Progress
from onnxscan.targets import TargetName
from onnxscan.tools.audit.budgets import Baseline, judged, read_baseline
from onnxscan.tools.audit.cache import Cache
from onnxscan.tools.audit.cluster import on_cluster
from onnxscan.tools.audit.find import find_models
from onnxscan.tools.audit.findings import CODES, FROM_THE_WEIGHTS
from onnxscan.tools.audit.job import Job, Result, measures
from onnxscan.tools.audit.pool import in_pool
from onnxscan.tools.audit.settings import Settings, matches, plain_values, read_settings, settings_for

FilePath: TypeAlias = str | os.PathLike[str]

_log = logging.getLogger("onnxscan")


def audit(
    paths: FilePath | Sequence[FilePath],
    *,
    inputs: InputShapes | None = None,
    dims: Mapping[str, int] | None = None,
    values: InputValues | None = None,
    config: FilePath | None = None,
    baseline: FilePath | None = None,
    max_increase: str | None = None,
    fail_on: str | Iterable[str] = (),
    run: bool = False,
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
) -> Iterator[AuditRow]:
    """Yield a row for each model in these files, folders and globs. The keywords are the options of `onnxscan audit`.

    Further keywords, such as `sparsity=True`, turn on analyses as they do for `scan`.
    A model that cannot be scanned gives a `failed` row. Wrong arguments raise at once, before any model is scanned.
    """
    Device(device, timeout=timeout, threads=threads)
    if jobs is not None and jobs < 1:
        raise UsageError(f"the number of jobs must be at least 1, not {jobs}")
    gates = _gates(fail_on)
    patterns = read_settings(Path(config)) if config else {}
    budgets = {key: most for own in patterns.values() for key, most in own.budgets.items()}
    has_weight_gate = not gates.isdisjoint(FROM_THE_WEIGHTS)
    needs_weights = has_weight_gate or Options(asked_for(**analyses | _needed_by(budgets)), run=run).needs_weights
    models = find_models([paths] if isinstance(paths, str | os.PathLike) else list(paths), needs_weights)
    for pattern in patterns:
        if not any(matches(pattern, name) for name in models):
            _log.warning("The pattern %r of %s matches no model.", pattern, config)
    base = Settings(
        {name: parse_shape(str(list(shape))) for name, shape in by_name(inputs).items()},
        dict(dims or {}),
        plain_values(values or {}),
    )
    settings = {name: settings_for(name, base, patterns) for name in models}
    prediction = prediction_options(target, dtype, engine, host)
    if needy := sorted(gates & {"cpu_fallback", "does_not_fit"} if prediction is None else ()):
        raise UsageError(f"--fail-on {needy[0]} needs a --target, to say for which device")
    if not prediction and any(is_predicted(key) for own in settings.values() for key in own.budgets):
        raise UsageError(f"{config} has a budget on a predicted figure. Add --target, to say for which device")
    for note in Predictor(prediction).notes() if prediction else ():
        _log.info("%s", note)
    work = [
        Job(
            name=name,
            file=str(models[name]),
            inputs=own.inputs,
            dims=own.dims,
            values=own.values,
            device=device,
            threads=threads,
            analyses=asked_for(**analyses | _needed_by(own.budgets)),
            run=run,
            reads_weights=has_weight_gate
            or Options(asked_for(**analyses | _needed_by(own.budgets)), run=run).needs_weights,
            prediction=prediction and prediction.to_dict(),
            convention=check_convention(convention),
        )
        for name, own in settings.items()
    ]
    results = _results(work, Cache(_cache_folder(cache)), jobs, scheduler, timeout or 600)
    return _rows(results, settings, _baseline(baseline, max_increase, models), gates)


def _gates(fail_on: str | Iterable[str]) -> frozenset[str]:
    typed = [fail_on] if isinstance(fail_on, str) else fail_on
    codes = frozenset(code.strip().lower() for text in typed for code in str(text).split(",") if code.strip())
    for code in sorted(codes - CODES):
        near = get_close_matches(code, CODES, 1)
        hint = f"Did you mean {near[0]}?" if near else f"The codes are {', '.join(sorted(CODES))}"
        raise UsageError(f"--fail-on names {code}, which is no finding. {hint}")
    return codes


def _needed_by(budgets: Mapping[str, float]) -> dict[str, bool]:
    """A budget turns on the analysis that it needs."""
    needed = (MODEL_FIGURES[key].analysis for key in budgets)
    return {analysis: True for analysis in needed if analysis and analysis != "predict"}


def _cache_folder(cache: FilePath | bool) -> Path | None:
    """There is no telling whether a user's rule changed, so with one nothing is kept."""
    if cache is False or has_user_rules():
        return None
    return platformdirs.user_cache_path("onnxscan") / "audit" if cache is True else Path(cache).expanduser()


def _baseline(path: FilePath | None, max_increase: str | None, models: Mapping[str, Path]) -> Baseline | None:
    if path is None:
        if max_increase is not None:
            raise UsageError("--max-increase needs a --baseline to compare with")
        return None
    baseline = read_baseline(Path(path), parse_percent(max_increase or 0))
    if baseline.rows.keys().isdisjoint(models):
        raise UsageError(f"{path} has none of these models, such as {next(iter(models))}. Audit the same folder")
    if gone := sorted(baseline.rows.keys() - models.keys()):
        _log.warning("%d models of the baseline are not in this audit, starting with %r.", len(gone), gone[0])
    return baseline


def _results(
    work: list[Job], cache: Cache, workers: int | None, scheduler: str | None, timeout: float
) -> Generator[Result, None, None]:
    """In the order of the jobs. Each is kept as soon as it is done, so an interruption loses none."""
    done = {job["name"]: kept for job in work if (kept := cache.get(job))}
    left = [job for job in work if job["name"] not in done]
    if done:
        _log.info("%d of %d models are unchanged and not scanned again. --no-cache scans them.", len(done), len(work))
    if any(map(measures, left)):  # Any other work on the machine would disturb a measurement.
        workers = 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    arriving = on_cluster(left, scheduler, timeout) if scheduler else in_pool(left, workers or cores, timeout)
    with closing(arriving), Progress("Auditing", len(left)) as progress:
        for job in work:
            while job["name"] not in done:
                finished, result = next(arriving)
                if "no_device" in result:
                    raise DeviceError(result["no_device"])
                cache.put(finished, result)
                done[finished["name"]] = result
                progress.advance()
            yield done.pop(job["name"])
    if cache.problem:
        _log.warning("%s", cache.problem)


def _rows(
    results: Generator[Result, None, None],
    settings: Mapping[str, Settings],
    baseline: Baseline | None,
    gates: frozenset[str],
) -> Iterator[AuditRow]:
    unused = {name: "a dimension" for own in settings.values() for name in own.dims}
    unused |= {name: "an input" for own in settings.values() for name in own.values}
    with closing(results):
        for result in results:
            row: AuditRow = revive(AuditRow, result["row"])
            unused = {name: kind for name, kind in unused.items() if name not in result["names"]}
            yield judged(row, settings[row.path].budgets, baseline, gates)
    for name, kind in sorted(unused.items()):
        _log.warning("No model has %s named %r, so setting it changed nothing.", kind, name)
