"""Calibrated predictions beside measured times on this CPU, at batch 1 and 8: cpu_time.py FOLDER [ROUNDS]

A shared machine changes its speed, so one calibration may be lucky or not. This calibrates anew before every few
models, and goes through all models several times. It leaves the stored calibration alone.
"""

import statistics
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from predictions import by_macs, measured
from timing import print_row

from onnxscan.analyses.cost import Costs
from onnxscan.analyses.prepared import PreparedModel
from onnxscan.backends.constants import CALIBRATED_CPU_ERROR
from onnxscan.commands.calibrate.calibrate import calibrated
from onnxscan.graph.ir import Graph
from onnxscan.graph.opening import open_model
from onnxscan.hardware.target import Target
from onnxscan.predict.options import PredictionOptions
from onnxscan.predict.predictor import Predictor
from onnxscan.runtime.device import Device
from onnxscan.support.arguments import Request

BATCHES, CASES_FOR_A_CALIBRATION = (1, 8), 14


class Case(NamedTuple):
    path: Path
    batch: int
    graph: Graph
    costs: Costs
    rounds: list[tuple[Target, float]]
    """The last calibration, and the milliseconds that were measured after it."""

    @property
    def milliseconds(self) -> float:
        return statistics.median(time for _, time in self.rounds)

    def predicted_by(self, target: Target) -> float:
        predictor = Predictor(PredictionOptions(target))
        return 1000 * predictor.timing_of(self.graph, self.costs).seconds


def cases_in(folder: Path) -> Iterator[Case]:
    for path in sorted(folder.glob("*.onnx")):
        prepared = PreparedModel(open_model(path))
        for batch in BATCHES:
            graph = prepared.choose(Request(dims={"batch": batch})).graph
            yield Case(path, batch, graph, prepared.evaluate(graph).costs, [])


def measure_all(cases: Sequence[Case], rounds: int) -> list[Target]:
    calibrations = []
    for _ in range(rounds):
        for place, case in enumerate(cases):
            if place % CASES_FOR_A_CALIBRATION == 0:
                calibrations.append(calibrated(Device("cpu"))[0])
            case.rounds.append((calibrations[-1], measured(case.path, {"batch": case.batch}, "cpu").latency_ms))
    return calibrations


def median_error(ratios: Sequence[float]) -> float:
    return statistics.median(abs(ratio - 1) for ratio in ratios)


def summarise(cases: Sequence[Case], calibrations: Sequence[Target]) -> None:
    low, high = CALIBRATED_CPU_ERROR

    def row(method: str, ratios: Sequence[float]) -> None:
        close = statistics.fmean(abs(ratio - 1) <= 0.25 for ratio in ratios)
        inside = statistics.fmean(low <= 1 / ratio <= high for ratio in ratios)
        bias = statistics.median(ratios) - 1
        print_row(method, f"{median_error(ratios):.1%}", f"{close:.0%}", f"{inside:.0%}", f"{bias:+.0%}")

    fresh = [[case.predicted_by(target) / time for target, time in case.rounds] for case in cases]
    print_row("Model", "Batch", "Measured ms", "Predicted over measured")
    for case, ratios in zip(cases, fresh, strict=True):
        print_row(case.path.stem, case.batch, f"{case.milliseconds:.1f}", ", ".join(f"{x:.2f}" for x in ratios))
    print_row("Method", "Median error", "Within 25%", "Inside the range", "Bias")
    row("the last calibration, in the middle round", list(map(statistics.median, fresh)))
    row("the last calibration, against each single measurement", [ratio for ratios in fresh for ratio in ratios])
    for number, target in enumerate(calibrations, 1):
        row(f"calibration {number} alone", [case.predicted_by(target) / case.milliseconds for case in cases])
    row("MACs × the best factor", by_macs([case.costs.total.macs / case.milliseconds for case in cases]))
    if len(cases[0].rounds) > 1:
        row("the first measurement against the second", [case.rounds[0][1] / case.rounds[1][1] for case in cases])


if __name__ == "__main__":
    found = list(cases_in(Path(sys.argv[1])))
    summarise(found, measure_all(found, int(sys.argv[2]) if sys.argv[2:] else 3))
