"""Predicted beside measured memory and time: predictions.py [--target T] [--batches 1,8] [--rounds N] FILE_OR_FOLDER...

With the default target, run `onnxscan calibrate` first. With a GPU's name or file, the models are measured on CUDA.
With several rounds the cases take turns, and the middle time of each counts.
"""

import argparse
import statistics
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import onnx
from timing import print_row

import onnxscan
from onnxscan.analyses.prepared import PreparedModel
from onnxscan.graph.opening import open_model
from onnxscan.report.measure import Measured
from onnxscan.report.predict import Predicted
from onnxscan.runtime.device import Device
from onnxscan.runtime.feeds import feeds_for
from onnxscan.runtime.measure import measure_totals
from onnxscan.runtime.runner import runner_on
from onnxscan.support.arguments import Request


class Case(NamedTuple):
    path: Path
    dims: dict[str, int]
    macs: int
    predicted: Predicted
    weightless: Predicted
    rounds: list[Measured]

    @property
    def peak_bytes(self) -> int:
        return self.rounds[0].peak_bytes

    @property
    def milliseconds(self) -> float:
        return statistics.median(each.compute_ms or each.latency_ms for each in self.rounds)


def cases_of(path: Path, batches: Sequence[int], target: str) -> Iterator[Case]:
    with tempfile.TemporaryDirectory() as folder:
        bare = Path(folder, path.name)
        onnx.save(onnx.load(path), bare, save_as_external_data=True, location="weights", convert_attribute=True)
        Path(folder, "weights").unlink(missing_ok=True)
        has_batch = "batch" in onnxscan.scan(path).assumed_dims
        for dims in [{"batch": batch} for batch in batches] if has_batch else [{}]:
            report, weightless = (onnxscan.scan(file, dims=dims, target=target) for file in (path, bare))
            yield Case(path, dims, report.totals.macs, report.predicted, weightless.predicted, [])


def print_case(case: Case) -> None:
    peaks = (f"{each.peak_bytes / 2**20:.0f}" for each in (case, case.predicted, case.weightless))
    times = (f"{time:.2f}" if time else "-" for time in (case.milliseconds, case.predicted.latency_ms))
    print_row(case.path.stem, case.dims.get("batch", "-"), *peaks, *times)


def measured(path: Path, dims: dict[str, int], target: str) -> Measured:
    """As --measure, without the passes for the arena and the nodes."""
    graph = PreparedModel(open_model(path)).choose(Request(dims=dims)).graph
    with runner_on(Device("cpu" if target == "cpu" else "cuda")) as runner:
        return measure_totals(graph, feeds_for(graph, {}), runner)


def print_errors(method: str, ratios: Sequence[float], *more: str) -> None:
    errors = [abs(ratio - 1) for ratio in ratios]
    within = (f"{statistics.fmean(error <= most for error in errors):.0%}" for most in (0.1, 0.25))
    print_row(method, len(errors), f"{statistics.median(errors):.1%}", *within, *more)


def print_ranged(method: str, rows: Sequence[tuple[float, float, tuple[float, float | None]]]) -> None:
    """Each row has the real figure, the predicted one and its range."""
    below = sum(real < low for real, _, (low, _) in rows)
    above = sum(high is not None and real > high for real, _, (_, high) in rows)
    print_errors(method, [figure / real for real, figure, _ in rows], str(below), str(above))


def by_macs(speeds: Sequence[float]) -> list[float]:
    """From the MACs a millisecond of each case, the ratios that the best single factor leaves."""
    best = min(speeds, key=lambda usual: statistics.median(abs(speed / usual - 1) for speed in speeds))
    return [speed / best for speed in speeds]


def summarise(cases: Sequence[Case]) -> None:
    print_row("Prediction", "Cases", "Median error", "Within 10%", "Within 25%", "Below the range", "Above it")
    for method, place in (("memory, with weights", "predicted"), ("memory, without weights", "weightless")):
        pairs = [(case.peak_bytes, getattr(case, place)) for case in cases]
        print_ranged(method, [(real, own.peak_bytes, own.peak_range_bytes) for real, own in pairs])
    if all(case.predicted.latency_ms for case in cases):
        print_ranged("time", [(x.milliseconds, x.predicted.latency_ms, x.predicted.latency_range_ms) for x in cases])
    print_errors("time, as MACs × the best factor", by_macs([x.macs / x.milliseconds for x in cases]), "-", "-")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="+", type=Path)
    parser.add_argument("--target", default="cpu")
    parser.add_argument("--batches", default=[1, 8], type=lambda text: list(map(int, text.split(","))))
    parser.add_argument("--rounds", default=1, type=int)
    asked = parser.parse_args()
    files = [file for path in asked.paths for file in ([path] if path.is_file() else sorted(path.rglob("*.onnx")))]
    found = [case for file in files for case in cases_of(file, asked.batches, asked.target)]
    for each in found * asked.rounds:
        each.rounds.append(measured(each.path, each.dims, asked.target))
    print_row("Model", "Batch", "Measured MiB", "Predicted", "Without weights", "Measured ms", "Predicted")
    for each in found:
        print_case(each)
    summarise(found)
