"""Audit many models: a row for each, in the order of their paths."""

import logging
import os
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import TypeAlias

import platformdirs

from onnxscan.analyses.cost import check_convention
from onnxscan.errors import DeviceError, UsageError
from onnxscan.graph.opening import open_model
from onnxscan.infer.given import InputValues
from onnxscan.infer.inputs import InputShapes, checked_shapes, whole_number
from onnxscan.ops.user import has_user_rules
from onnxscan.predict.options import prediction_options
from onnxscan.predict.predictor import Predictor
from onnxscan.render.text import counted
from onnxscan.report import Diagnostic
from onnxscan.report.audit import AGAINST, AUDIT_FIGURES, AuditRow
from onnxscan.report.catalogue import is_predicted
from onnxscan.report.saved import revive
from onnxscan.runtime.device import Device
from onnxscan.runtime.samples import read_arrays
from onnxscan.scanning.pipeline import Options, asked_for
from onnxscan.support.arguments import public
from onnxscan.support.notation import parse_percent
from onnxscan.support.progress import Progress
from onnxscan.targets import TargetName
from onnxscan.tools.audit.baseline import Baseline, read_baseline
from onnxscan.tools.audit.budgets import is_too_slow, judged
from onnxscan.tools.audit.cache import Cache
from onnxscan.tools.audit.cluster import on_cluster
from onnxscan.tools.audit.find import find_models, missing_among
from onnxscan.tools.audit.findings import CODES, FROM_THE_WEIGHTS
from onnxscan.tools.audit.job import Job, Result, measures
from onnxscan.tools.audit.pool import in_pool
from onnxscan.tools.audit.settings import Settings, matches, plain_values, read_settings, settings_for

FilePath: TypeAlias = str | os.PathLike[str]

_log = logging.getLogger("onnxscan")
_FURTHER_TRIES = 2


@public
def audit(
    paths: FilePath | Sequence[FilePath],
    *,
    inputs: InputShapes | None = None,
    dims: Mapping[str, int] | None = None,
    values: InputValues | None = None,
    config: FilePath | None = None,
    baseline: FilePath | None = None,
    max_increase: str | None = None,
    max_slowdown: str | None = None,
    sample: FilePath | None = None,
    against: FilePath | None = None,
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
    if max_slowdown is not None:
        analyses["measure"] = True
    gates, given = _gates(fail_on), [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if not all(isinstance(each, str | os.PathLike) for each in given):
        raise UsageError("each of the paths must be a text or a Path")
    patterns = read_settings(Path(config)) if config else {}
    budgets = {key: most for own in patterns.values() for key, most in own.budgets.items()}

    def reads_weights(own_budgets: Mapping[str, float], has_a_sample: object) -> bool:
        asked = Options(asked_for(**analyses | _needed_by(own_budgets)), run=bool(run or has_a_sample or against))
        return asked.needs_weights or not gates.isdisjoint(FROM_THE_WEIGHTS)

    models = find_models(given, reads_weights(budgets, sample or any(own.sample for own in patterns.values())))
    for pattern in patterns:
        if not any(matches(pattern, name) for name in models):
            _log.warning("The pattern %r of %s matches no model.", pattern, config)
    base = Settings(
        checked_shapes(inputs),
        {name: whole_number(size, f"the dimension {name}") for name, size in (dims or {}).items()},
        plain_values(values or {}),
        sample=None if sample is None else Path(sample).expanduser(),
    )
    settings = {name: settings_for(name, base, patterns) for name in models}
    for file in {own.sample for own in settings.values() if own.sample}:
        read_arrays(file)  # Raises here, and not once for each model.
    if against is None and any("output_error" in own.budgets for own in settings.values()):
        raise UsageError(f"{config} has a budget on output_error. Add --against, to say which model is right")
    original = None if against is None else _original(against, models)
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
            sample=str(own.sample.absolute()) if own.sample else None,
            against=original,
            device=device,
            threads=threads,
            analyses=asked_for(**analyses | _needed_by(own.budgets)),
            run=run,
            reads_weights=reads_weights(own.budgets, own.sample),
            prediction=prediction and prediction.to_dict(),
            convention=check_convention(convention),
        )
        for name, own in settings.items()
    ]
    before = _baseline(baseline, max_increase, max_slowdown, models)
    missing = missing_among(before.rows, given, models) if before else []
    results_of = partial(_results, workers=jobs, scheduler=scheduler, timeout=timeout or 600)
    results = results_of(work, Cache(_cache_folder(cache)))
    if max_slowdown is not None or "latency_ms" in budgets:
        results = _measured_again(results, work, partial(results_of, cache=Cache(None)), settings, before)
    return _rows(results, settings, before, missing, gates)


def _original(against: FilePath, models: Mapping[str, Path]) -> str:
    """By its name in the audit, or by its path."""
    path = models.get(os.fspath(against)) or models.get(f"{os.fspath(against)}.onnx") or open_model(against).path
    return str(path and path.absolute())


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
    needed = (AUDIT_FIGURES[key].analysis for key in budgets)
    return {analysis: True for analysis in needed if analysis and analysis not in ("predict", AGAINST.name)}


def _cache_folder(cache: FilePath | bool) -> Path | None:
    """There is no telling whether a user's rule changed, so with one nothing is kept."""
    if cache is False or has_user_rules():
        return None
    return platformdirs.user_cache_path("onnxscan") / "audit" if cache is True else Path(cache).expanduser()


def _baseline(
    path: FilePath | None, max_increase: str | None, max_slowdown: str | None, models: Mapping[str, Path]
) -> Baseline | None:
    if path is None:
        if max_increase is not None or max_slowdown is not None:
            raise UsageError(
                f"--max-{'slowdown' if max_increase is None else 'increase'} needs a --baseline to compare with"
            )
        return None
    baseline = read_baseline(
        Path(path), parse_percent(max_increase or 0), None if max_slowdown is None else parse_percent(max_slowdown)
    )
    if baseline.rows.keys().isdisjoint(models):
        raise UsageError(f"{path} has none of these models, such as {next(iter(models))}. Audit the same folder")
    if gone := sorted(baseline.rows.keys() - models.keys()):
        _log.warning("This audit lacks %s of the baseline, starting with %r.", counted(len(gone), "model"), gone[0])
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


def _measured_again(
    results: Iterable[Result],
    work: list[Job],
    results_of: Callable[[list[Job]], Iterable[Result]],
    settings: Mapping[str, Settings],
    baseline: Baseline | None,
) -> Generator[Result, None, None]:
    """Machines are noisy, so a time that would fail gets further tries, once all other work has ended."""
    for job, result in zip(work, list(results), strict=True):
        for _ in range(_FURTHER_TRIES):
            if not is_too_slow(revive(AuditRow, result["row"]), settings[job["name"]].budgets, baseline):
                break
            _log.info("%r was too slow, and is measured again.", job["name"])
            measured = [each for each in (result, *results_of([job])) if each["row"].get("measured")]
            result = min(measured, key=lambda each: each["row"]["measured"]["latency_ms"])
        yield result


def _rows(
    results: Generator[Result, None, None],
    settings: Mapping[str, Settings],
    baseline: Baseline | None,
    missing: list[str],
    gates: frozenset[str],
) -> Iterator[AuditRow]:
    """A missing model has no row, so its finding stands on the first."""
    gone = [
        Diagnostic(code="missing_model", message=f"The baseline also has {name}, which is gone.") for name in missing
    ]
    unused = {name: "a dimension" for own in settings.values() for name in own.dims}
    unused |= {name: "an input" for own in settings.values() for name in own.values}
    with closing(results):
        for result in results:
            row: AuditRow = revive(AuditRow, result["row"])
            row, gone = replace(row, findings=(*gone, *row.findings)), []
            unused = {name: kind for name, kind in unused.items() if name not in result["names"]}
            yield judged(row, settings[row.path].budgets, baseline, gates)
    for name, kind in sorted(unused.items()):
        _log.warning("No model has %s named %r, so setting it changed nothing.", kind, name)
