"""The function behind `onnxscan tune`."""

from collections.abc import Iterator
from pathlib import Path

import psutil

from onnxscan.errors import ModelError
from onnxscan.graph.ir import Graph
from onnxscan.graph.opening import open_model
from onnxscan.graph.types import declared_dims
from onnxscan.render.text import byte_size
from onnxscan.report.tuning import Tuning
from onnxscan.runtime.device import Device
from onnxscan.runtime.feeds import feeds_for
from onnxscan.runtime.rebuild import as_it_is, flattened, save_feeds, with_real_names, working_copy
from onnxscan.runtime.runner import runner_on
from onnxscan.runtime.samples import match_inputs, read_arrays, shapes_for
from onnxscan.runtime.worker.settings import (
    BOUND_OUTPUTS,
    CUDA_SETTINGS,
    SETTINGS,
    Setting,
    python_lines,
    speed_settings,
)
from onnxscan.scanning.prepared import PreparedModel
from onnxscan.sizing.choose import Request
from onnxscan.support.progress import Progress
from onnxscan.tools.tune.goals import least_memory, least_time
from onnxscan.tools.tune.trials import Trials

_NOTABLY_MORE = 1.02


def tune(path: Path, request: Request, sample: Path | None, device: Device, goal: str = "memory") -> Tuning:
    """Raises RunError if the model does not run with the default settings."""
    model = open_model(path)
    if reason := model.why_weights_are_missing:
        raise ModelError(f"{path} cannot run without its weights: {reason}")
    arrays = match_inputs(model, read_arrays(sample)) if sample else {}
    with model.files.unchanged(), runner_on(device) as runner:
        request = request._replace(inputs=shapes_for(model, arrays, request.inputs, request.values))
        sizes, graph, _, _ = PreparedModel(model).choose(request)
        flat = flattened(graph)
        file = as_it_is(graph) or working_copy(flat, runner.folder / "model.onnx")
        feeds = save_feeds(feeds_for(graph, sizes.values | arrays), runner.folder)
        with with_real_names(flat), Progress("Measuring the defaults", None) as progress:
            trials = Trials(runner, {**file, "feeds": feeds}, progress)
            for_memory = CUDA_SETTINGS if runner.provider.is_cuda else SETTINGS
            cores = psutil.cpu_count(logical=False) or 1
            for_speed = speed_settings(runner.provider, cores, _named_sizes(graph))
            trials.settings = {**for_memory, **for_speed, BOUND_OUTPUTS: Setting()}
            for name in (*for_memory, *for_speed):
                trials.of((name,))
            on_outputs = list(_notes_on_held_outputs(trials))
            best = least_time(trials, list(for_speed)) if goal == "speed" else least_memory(trials, list(for_memory))
    notes = [f"CUDA cannot be used: {runner.why_not_cuda}."] if runner.why_not_cuda else []
    if trials.could_not_take_turns:
        notes.append("Some settings could not be timed in turns, which takes two sessions at once.")
    if trials.is_approximate:
        notes.append("The peaks are approximate: they are the rise in the whole GPU's memory.")
    return Tuning(
        model=path.name,
        device=runner.provider.label,
        goal=goal,
        assumed_dims=sizes.assumed,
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
