"""Load a model in the installed onnxruntime, run it at two sizes, and keep what that showed."""

from collections.abc import Mapping
from dataclasses import replace

from onnxscan.case import Case
from onnxscan.checks.misfits import faulty_ops, is_beyond_doubt
from onnxscan.checks.trial.budget import Budget
from onnxscan.checks.trial.outcome import TrialOutcome
from onnxscan.checks.trial.runs import Runs
from onnxscan.checks.trial.session import Session
from onnxscan.checks.trial.values import lacks_a_setting
from onnxscan.errors import RunError, UsageError
from onnxscan.findings import Finding
from onnxscan.infer.given import flag_settings
from onnxscan.runtime.child import NoAnswer, OutOfMemory, TimedOut
from onnxscan.runtime.device import Device
from onnxscan.runtime.feeds import flags_in_words
from onnxscan.runtime.runner import Runner, runner_on
from onnxscan.runtime.stand_in import has_all_weights
from onnxscan.support.arguments import Request

_DEFAULT_TIMEOUT = 300
_OR_THE_TABLES = "--no-run answers from the tables alone."


def try_out(case: Case, device: Device, processes: int) -> TrialOutcome:
    trial = TrialOutcome(has_weights=has_all_weights(case.model))
    budget = Budget(case.prepared, device.timeout, processes)
    device = replace(device, timeout=device.timeout or _DEFAULT_TIMEOUT)
    with runner_on(device) as runner, runner.one_process(budget.hard_limit):
        try:
            _load_and_run(case, trial, budget, runner)
        except (NoAnswer, RunError) as reason:
            trial.was_stopped = True
            trial.findings.append(_no_answer(reason, "run" if trial.loads else "start of a session"))
            budget.lacked_memory |= isinstance(reason, OutOfMemory)
    trial.provider = runner.provider.kind
    trial.lacked_memory, trial.lacked_time = budget.lacked_memory, budget.lacked_time
    return trial


def _no_answer(reason: Exception, stage: str) -> Finding:
    fix = "Raise --timeout." if isinstance(reason, TimedOut) else "Try smaller inputs, a --sample or another machine."
    return Finding(code="not_checked", message=f"The {stage} was given up: {reason}.", fix=f"{fix} {_OR_THE_TABLES}")


def _load_and_run(case: Case, trial: TrialOutcome, budget: Budget, runner: Runner) -> None:
    too_large = budget.against_a_session()
    if too_large and budget.against_a_session(maps_weights=True):
        trial.note_untried(f"It was neither loaded nor run: {too_large}.")
        return
    if not trial.has_weights and lacks_a_setting(case.graph):
        trial.note_untried("It was neither loaded nor run, since its shapes rest on absent weights.")
        return
    session = Session(case.model, runner, as_written=too_large is not None)
    if error := session.error_of(None):
        trial.refusal = session.blame(error, None, case.graph).refusal
        trial.loads = False
        return
    trial.loads = True
    if too_large:
        trial.note_untried(f"It was loaded without its weights being read, and not run: {too_large}.")
        return
    if case.sizes.overridden:  # The runtime refuses those inputs, which another finding says.
        case = Case(case.prepared, Request(values=case.request.values))
    if any(map(is_beyond_doubt, faulty_ops(case.graph))):
        return
    for flags in flag_settings(case.graph, case.given):
        _run_with(flags, case, trial, budget, session)


def _run_with(flags: Mapping[str, bool], case: Case, trial: TrialOutcome, budget: Budget, session: Session) -> None:
    setting = f" {flags_in_words(flags)}" if flags else ""
    try:
        if flags:
            case = Case(
                case.prepared, case.request._replace(values={**case.sizes.values, **flags}), case.sample or None
            )
    except UsageError:
        trial.note_untried(f"It was not run{setting}, where it does not take the sizes that were given.")
        return
    try:
        Runs(case, trial, budget, session, setting).at_two_sizes()
    except RunError as reason:
        trial.note_untried(f"It was not run: {reason}.")
