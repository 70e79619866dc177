"""From a case to its report."""

from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

from onnxscan.analyses.context import AnalysisContext, AnalysisResult
from onnxscan.analyses.cost import check_convention
from onnxscan.analyses.prepared import Evaluation
from onnxscan.case import Case
from onnxscan.graph.ir import Graph
from onnxscan.report import Report
from onnxscan.report.analyses import ANALYSES
from onnxscan.runtime.device import Device
from onnxscan.scanning.assemble import assemble
from onnxscan.scanning.branches import first_guess, other_branches
from onnxscan.support.arguments import TargetName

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
    device: Device = field(default_factory=Device)
    prediction: "PredictionOptions | None" = None

    def __post_init__(self) -> None:
        check_convention(self.convention)

    @property
    def needs_weights(self) -> bool:
        return self.run or not {"sparsity", "measure"}.isdisjoint(self.analyses)


class ScanResult(NamedTuple):
    report: Report
    evaluation: Evaluation
    """With the shapes of the run, if there was one."""


def analyse(case: Case, options: Options) -> ScanResult:
    prepared, sizes, static = case.prepared, case.sizes, case.graph
    graph = static
    if options.run or _measures_a_guessed_path(options, static):
        from onnxscan.scanning.running import as_it_runs  # It takes a while to import, and most scans run nothing.

        graph = as_it_runs(case, options.device)
    evaluation = prepared.evaluate(graph, options.convention)
    context = AnalysisContext(graph, evaluation.costs, evaluation.structure.owned_weights, options.device, case.given)
    results: dict[str, AnalysisResult] = {
        name: import_module(f"onnxscan.analyses.{name}").analyse(context) for name in options.analyses
    }
    if options.prediction:
        from onnxscan.predict import analysis

        results["predict"] = analysis.analyse(context, options.prediction)
    report = assemble(evaluation, results)
    values = {name: array.reshape(-1).tolist() for name, array in sizes.values.items()}
    report = replace(report, values=values, assumed_from=case.sources, suggestions=case.suggestions)
    if report.complete and first_guess(static):
        report = replace(report, other_branches=other_branches(prepared, sizes, static, report))
    return ScanResult(report, evaluation)


def _measures_a_guessed_path(options: Options, static: Graph) -> bool:
    """A measurement is of the branches and passes that really run, so the counts beside it must be too."""
    guesses = any(note.code in ("worst_case_branch", "unknown_trip_count") for note in static.diagnostics)
    return guesses and "measure" in options.analyses
