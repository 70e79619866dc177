"""From an opened model to its report."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

from onnxscan.analyses.context import AnalysisContext, AnalysisResult
from onnxscan.analyses.cost import check_convention
from onnxscan.graph.ir import Graph
from onnxscan.graph.model import Model
from onnxscan.graph.weights import Array
from onnxscan.infer.given import InputValues
from onnxscan.infer.inputs import InputShapes, Sizes
from onnxscan.report import Report
from onnxscan.report.analyses import ANALYSES
from onnxscan.runtime.device import Device
from onnxscan.runtime.samples import Sample, match_inputs, read_arrays, shapes_for
from onnxscan.scanning.assemble import assemble
from onnxscan.scanning.branches import first_guess, other_branches
from onnxscan.scanning.prepared import Evaluation, PreparedModel
from onnxscan.scanning.tiles.options import TileOptions
from onnxscan.sizing.choose import Request
from onnxscan.targets import TargetName

if TYPE_CHECKING:
    from onnxscan.predict.options import PredictionOptions


def asked_for(**flags: object) -> tuple[str, ...]:
    """The names of the further analyses whose keywords are true, in the order of their list."""
    names = [analysis.name for analysis in ANALYSES if analysis.help]
    if unknown := sorted(flags.keys() - names):
        raise TypeError(f"got an unexpected keyword argument {unknown[0]!r}")
    return tuple(name for name in names if flags.get(name))


def asked_to_predict(
    target: TargetName | None, dtype: str | None, engine: str | None, host: TargetName | None
) -> "PredictionOptions | None":
    """A plain scan does not wait for the back ends to be imported."""
    if target is None and not (dtype or engine or host):
        return None
    from onnxscan.predict.options import prediction_options

    return prediction_options(target, dtype, engine, host)


@dataclass(frozen=True, eq=False, repr=False)
class Options:
    analyses: tuple[str, ...] = ()
    convention: str = "standard"
    run: bool = False
    sample: Sample | None = None
    device: Device = field(default_factory=Device)
    values: InputValues | None = None
    tiles: TileOptions | None = None
    prediction: "PredictionOptions | None" = None

    def __post_init__(self) -> None:
        check_convention(self.convention)

    @property
    def needs_weights(self) -> bool:
        return self.run or self.sample is not None or not {"sparsity", "measure"}.isdisjoint(self.analyses)


class ScanResult(NamedTuple):
    report: Report
    evaluation: Evaluation
    prepared: PreparedModel
    sizes: Sizes


def analyse(model: Model, inputs: InputShapes | None, dims: Mapping[str, int] | None, options: Options) -> ScanResult:
    with model.files.unchanged():
        sample = {} if options.sample is None else match_inputs(model, read_arrays(options.sample))
        request = Request(shapes_for(model, sample, inputs, options.values), dims, options.values)
        if options.tiles:
            from onnxscan.scanning.tiles.scan import in_tiles

            return in_tiles(partial(_analyse, PreparedModel(model), sample), request, options, sample)
        return _analyse(PreparedModel(model), sample, request, options)


def _analyse(prepared: PreparedModel, sample: dict[str, Array], request: Request, options: Options) -> ScanResult:
    sizes, static, sources, suggestions = prepared.choose(request)
    graph = static
    given = sizes.values | sample
    if options.run or options.sample is not None or _measures_a_guessed_path(options, static):
        from onnxscan.scanning.running import as_it_runs  # It takes a while to import, and most scans run nothing.

        graph = as_it_runs(prepared, sizes, static, given, options.device)
    evaluation = prepared.evaluate(graph, options.convention)
    context = AnalysisContext(graph, evaluation.costs, evaluation.structure.owned_weights, options.device, given)
    results: dict[str, AnalysisResult] = {
        name: import_module(f"onnxscan.analyses.{name}").analyse(context) for name in options.analyses
    }
    if options.prediction:
        from onnxscan.predict import analysis

        results["predict"] = analysis.analyse(context, options.prediction)
    report = assemble(evaluation, results)
    values = {name: array.reshape(-1).tolist() for name, array in sizes.values.items()}
    report = replace(report, values=values, assumed_from=sources, suggestions=suggestions)
    if report.complete and first_guess(static):
        report = replace(report, other_branches=other_branches(prepared, sizes, static, report))
    return ScanResult(report, evaluation, prepared, sizes)


def _measures_a_guessed_path(options: Options, static: Graph) -> bool:
    """A measurement is of the branches and passes that really run, so the counts beside it must be too."""
    guesses = any(note.code in ("worst_case_branch", "unknown_trip_count") for note in static.diagnostics)
    return guesses and "measure" in options.analyses
