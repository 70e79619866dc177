"""From an opened model to its report."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import NamedTuple

from onnxscan.analyses.cost import check_convention
from onnxscan.analyses.subject import Findings, Subject
from onnxscan.errors import RunError
from onnxscan.graph.ir import Graph
from onnxscan.graph.model import Model
from onnxscan.graph.weights import Array
from onnxscan.infer.inputs import InputShapes, Sizes
from onnxscan.report import Diagnostic, Report
from onnxscan.report.analyses import ANALYSES
from onnxscan.runtime.device import Device
from onnxscan.runtime.samples import Sample, match_inputs, read_arrays, sizes_for
from onnxscan.scanning.assemble import assemble
from onnxscan.scanning.prepared import Evaluation, Prepared

_SETTLED_BY_A_RUN = ("unknown_shape", "unknown_trip_count", "worst_case_branch")


def asked_for(**flags: object) -> tuple[str, ...]:
    """The names of the further analyses whose keywords are true, in the order of their list."""
    names = [analysis.name for analysis in ANALYSES]
    if unknown := sorted(flags.keys() - names):
        raise TypeError(f"got an unexpected keyword argument {unknown[0]!r}")
    return tuple(name for name in names if flags.get(name))


@dataclass(frozen=True, eq=False, repr=False)
class Options:
    analyses: tuple[str, ...] = ()
    convention: str = "standard"
    run: bool = False
    sample: Sample | None = None
    device: Device = field(default_factory=Device)

    def __post_init__(self) -> None:
        check_convention(self.convention)


class Analysed(NamedTuple):
    report: Report
    evaluation: Evaluation


def analyse(model: Model, inputs: InputShapes | None, dims: Mapping[str, int] | None, options: Options) -> Analysed:
    given = {} if options.sample is None else match_inputs(model, read_arrays(options.sample))
    sizes, prepared = sizes_for(model, given, inputs, dims), Prepared(model)
    graph = prepared.graph_at(sizes)
    if options.run or options.sample is not None:
        graph = _as_it_runs(prepared, sizes, graph, given, options.device)
    evaluation = prepared.evaluate(graph, options.convention)
    subject = Subject(graph, evaluation.costs, evaluation.course.holdings, options.device, given)
    findings: dict[str, Findings] = {
        name: import_module(f"onnxscan.analyses.{name}").analyse(subject) for name in options.analyses
    }
    return Analysed(assemble(evaluation, findings), evaluation)


def _as_it_runs(prepared: Prepared, sizes: Sizes, static: Graph, given: Mapping[str, Array], device: Device) -> Graph:
    """With the shapes of one real run. If that fails, the static graph, with a diagnostic."""
    # These take a while to import, and most scans run nothing.
    from onnxscan.runtime.feeds import feeds_for
    from onnxscan.runtime.observe import observe
    from onnxscan.runtime.runner import runner_on

    try:
        with runner_on(device) as runner:
            observed = observe(static, feeds_for(static, given), runner)
    except RunError as error:
        static.diagnostics.append(Diagnostic(code="run_failed", message=f"The run failed: {error}."))
        return static
    graph = prepared.graph_at(sizes, observed)
    if any(note.code in _SETTLED_BY_A_RUN for note in static.diagnostics):
        values = "the sample" if given else "seeded inputs"
        message = f"Some figures depend on the data. These are of one run on {runner.device_name}, with {values}."
        graph.diagnostics.append(Diagnostic(code="from_run", message=message))
    return graph
