"""The tasks of `worker/`, each with the type of its job and of its result. Both travel as JSON."""

from typing import Any, Generic, NotRequired, TypedDict, TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")


class Task(Generic[Job, Result]):
    """A function `(job, context) -> result`. It is named and not imported, since only the child loads onnxruntime."""

    def __init__(self, module: str, function: str) -> None:
        self.module, self.function = module, function


class ModelFile(TypedDict):
    model: str
    weight_folder: NotRequired[str | None]
    """Where its external weights are, if not beside it."""


class Run(ModelFile):
    feeds: dict[str, str]
    """The file of each input."""


class Reading(TypedDict):
    """The memory of the child."""

    peak: int | None
    baseline: int | None
    """What the process took before it had a model, where that shows."""
    method: str
    approximate: bool


class Timed(Reading):
    loop_peak: int | None
    """The peak once the caller holds the last outputs during a run."""
    load: float
    seconds: list[float]
    runtime: str


class SessionTotals(Timed):
    hardware: str
    compute: list[float] | None
    """The seconds without copies to and from a GPU."""


class ArenaUse(TypedDict):
    held: int
    in_use: int | None
    activations: int | None
    peak: int | None
    """The peak of the whole process."""


class RepeatedRun(Run):
    runs: int


NodeEvent = dict[str, Any]
"""An event from onnxruntime's profiler, whose keys differ between releases."""


class NodeProfile(TypedDict):
    events: list[NodeEvent]
    workspaces: dict[str, int]


class SampleRuns(ModelFile):
    samples: list[dict[str, str]]
    prefix: str
    """How the names of the files start that the outputs are saved in."""
    as_written: bool
    """Whether no node may be fused or folded."""


class TrialRun(ModelFile):
    feeds: dict[str, str] | None
    """None only starts the session."""
    as_written: bool
    """Whether the graph is not optimised and the weights are not packed, so that they stay in their file."""


class Quantising(TypedDict):
    model: str
    result: str
    form: str
    """`dynamic` or `static`."""
    nodes: list[str]
    operators: list[str]
    samples: list[dict[str, str]]
    """The static form takes its scales from these."""
    per_channel: bool
    is_for_a_gpu: bool
    is_large: bool
    """Whether the weights need a file of their own."""


class Race(TypedDict):
    models: list[str]
    feeds: dict[str, str]


class CountingRun(Run):
    outputs: list[str]


class TuningRun(Run):
    prefix: str
    settings: dict[str, list[Any]]
    """The fields of each Setting."""
    like: dict[str, str]
    """The file of each output with the default settings."""
    is_random: bool
    """Whether the model draws random numbers. Only the first run of a session then draws the same ones each time."""


class Tuned(Timed):
    outputs: dict[str, str]


class Loaded(TypedDict):
    process: int
    resident: int
    peak: int
    recycled: int
    optimised: str | None
    """The file of the graph that the runtime made."""


class Machine(TypedDict):
    name: str
    memory: int | None
    taken: int
    """How much of a GPU's memory the driver and other programs take."""
    runtime: str


class StageJob(TypedDict):
    model: str
    ports: list[Any]
    """The fields of each Port."""


class GenerationJob(TypedDict):
    encoder: StageJob | None
    first: StageJob
    later: StageJob
    companions: list[StageJob]
    """They are loaded, and not run."""
    prefill: list[int]
    """The fields of the first Position. A prompt that is longer is read in chunks of that length."""
    prompt: int
    steps: int
    vocabulary: int
    logits: str
    timeout: float | None


class Generated(Reading):
    first: list[float]
    steps: list[float]
    """The seconds of each request, for the first token and for all others."""
    runtime: str


_WORKER = "onnxscan.runtime.worker."

MEASURE_TOTALS = Task[Run, SessionTotals](_WORKER + "measure", "totals")
MEASURE_ARENA = Task[Run, ArenaUse | None](_WORKER + "measure", "arena")
MEASURE_NODES = Task[RepeatedRun, NodeProfile](_WORKER + "measure", "per_node")
OBSERVE = Task[Run, list[NodeEvent]](_WORKER + "profile", "observe")
RUN_SAMPLES = Task[SampleRuns, list[dict[str, str]]](_WORKER + "outputs", "run_samples")
TRY = Task[TrialRun, None](_WORKER + "trial", "attempt")
QUANTISE = Task[Quantising, list[str]](_WORKER + "quantise", "quantise")
RACE = Task[Race, list[float]](_WORKER + "quantise", "race")
COUNT_OUTPUTS = Task[CountingRun, dict[str, int]](_WORKER + "outputs", "lengths")
SAVE_OPTIMISED = Task[ModelFile, str](_WORKER + "session", "save_optimised")
TRY_SETTINGS = Task[TuningRun, Tuned](_WORKER + "tune", "with_settings")
START = Task[ModelFile, None](_WORKER + "loading", "start")
TURN = Task[TuningRun, float](_WORKER + "tune", "take_a_turn")
LOAD = Task[ModelFile, Loaded](_WORKER + "loading", "load")
DESCRIBE_MACHINE = Task[None, Machine](_WORKER + "calibrate", "describe")
TIME_PROBE = Task[Run, float](_WORKER + "calibrate", "time_probe")
GENERATE = Task[GenerationJob, Generated](_WORKER + "generate", "generate")
