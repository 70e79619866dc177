"""The function behind `onnxscan tune`."""

from collections.abc import Iterator, Mapping

import psutil

from onnxscan.case import Case, opened
from onnxscan.commands.tune.goals import least_memory, least_time
from onnxscan.commands.tune.trials import Trials
from onnxscan.errors import UsageError
from onnxscan.graph.ir import Graph
from onnxscan.graph.types import declared_dims
from onnxscan.ops.entry import entry_of
from onnxscan.render.text import byte_size
from onnxscan.report.tuning import Tuning
from onnxscan.runtime.device import Device
from onnxscan.runtime.rebuild import as_it_is, flattened, save_feeds, with_real_names, working_copy
from onnxscan.runtime.runner import runner_on
from onnxscan.runtime.worker.settings import BOUND_OUTPUTS, SETTINGS, Setting, python_lines, speed_settings
from onnxscan.support.arguments import InputShapes, InputValues, Request, Sample, Source, public
from onnxscan.support.progress import Progress

_NOTABLY_MORE = 1.02


@public
def tune(
    model: Source,
    inputs: InputShapes | None = None,
    dims: Mapping[str, int] | None = None,
    *,
    values: InputValues | None = None,
    sample: Sample | None = None,
    goal: str = "memory",
    device: str = "auto",
    provider_options: Mapping[str, object] | None = None,
    timeout: float | None = None,
    threads: int | None = None,
) -> Tuning:
    """Measure a model under several session settings, and find those with which it takes the least memory or time.

    The `goal` is "memory" or "speed". Raises RunError if the model does not run with the default settings.
    """
    if (goal := str(goal).lower()) not in ("memory", "speed"):
        raise UsageError(f"the goal must be memory or speed, not {goal!r}")
    place = Device(device, provider_options or {}, timeout, threads)
    with opened(model, must_run=True) as prepared, runner_on(place) as runner:
        case = Case(prepared, Request(inputs, dims, values), sample)
        graph, flat = case.graph, flattened(case.graph)
        is_random = bool(graph.ops_where(lambda node: entry_of(node).random))  # The working copy has seeds.
        file = (None if is_random else as_it_is(graph)) or working_copy(flat, runner.folder / "model.onnx")
        feeds = save_feeds(case.feeds(), runner.folder)
        with with_real_names(flat), Progress("Measuring the defaults", None) as progress:
            trials = Trials(runner, {**file, "feeds": feeds}, is_random, progress)
            cores = psutil.cpu_count(logical=False) or 1
            for_speed = speed_settings(runner.provider, cores, _named_sizes(graph))
            trials.settings = {**SETTINGS, **for_speed, BOUND_OUTPUTS: Setting()}
            for name in (*SETTINGS, *for_speed):
                trials.of((name,))
            on_outputs = list(_notes_on_held_outputs(trials))
            best = least_time(trials, list(for_speed)) if goal == "speed" else least_memory(trials, list(SETTINGS))
    notes = [f"CUDA cannot be used: {runner.why_not_cuda}."] if runner.why_not_cuda else []
    if trials.could_not_take_turns:
        notes.append("Some settings could not be timed in turns, which takes two sessions at once.")
    if trials.is_approximate:
        notes.append("The peaks are approximate: they are the rise in the whole GPU's memory.")
    path = case.model.path or "model.onnx"
    return Tuning(
        model=case.model.name,
        device=runner.provider.label,
        goal=goal,
        assumed_dims=graph.assumed_dims,
        settings=tuple(trials.rows.values()),
        best=trials.rows[best].name,
        python=tuple(python_lines({name: trials.settings[name] for name in best}, str(path), runner.provider)),
        notes=(*notes, *on_outputs),
    )


def _notes_on_held_outputs(trials: Trials) -> Iterator[str]:
    alone, held = trials.of(()).peak_bytes, trials.of(()).loop_peak_bytes
    if not (alone and held) or held < _NOTABLY_MORE * alone:
        return
    yield (
        f"A plain loop y = session.run(...) holds the last outputs during the next run, and peaks at "
        f"{byte_size(held)}. Dropping them first, with del y, saves {byte_size(held - alone)}."
    )
    bound = trials.of((BOUND_OUTPUTS,))
    if bound.agrees and bound.loop_peak_bytes and bound.loop_peak_bytes < held:
        saved = byte_size(held - bound.loop_peak_bytes)
        yield f"Binding them to arrays of your own, with session.io_binding(), saves {saved}."


def _named_sizes(graph: Graph) -> dict[str, int]:
    return {
        name: size
        for tensor in graph.inputs
        for name, size in zip(
            declared_dims(graph.model.body.declared[tensor.name]) or (), tensor.type.dims or (), strict=False
        )
        if isinstance(name, str) and size is not None
    }
