"""Fit the constants of the predicted GPU times to measurements, and give their errors: fit_gpu.py FOLDER

The folder holds gpu_times.csv, with the columns model, family, size, target, mode, batch and milliseconds, and the
models as MODEL.onnx or in a .tar.xz. Each takes square images as `input`. Rows whose mode is `compiled` are used.
"""

import csv
import math
import statistics
import sys
import tarfile
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from timing import print_row

from onnxscan.analyses.predict.demand import Demand, demands_of
from onnxscan.analyses.predict.latency import time_of
from onnxscan.analyses.predict.plan import DTYPES, Plan
from onnxscan.analyses.predict.rates import Rates, Shares, error_of
from onnxscan.graph.opening import open_model
from onnxscan.ops.kernels.compiler import as_a_compiler_runs
from onnxscan.scanning.prepared import PreparedModel
from onnxscan.sizing.choose import Request
from onnxscan.targets.find import find_target

FOLDS = 5


class Case(NamedTuple):
    model: str
    family: str
    rates: Rates
    demands: list[Demand]
    seconds: float

    def ratio(self, shares: Shares) -> float:
        """The predicted time over the real one."""
        rates = replace(self.rates, shares=shares)
        return sum(time_of(demand, rates).seconds for demand in self.demands) / self.seconds


def cases_in(folder: Path) -> Iterator[Case]:
    with tempfile.TemporaryDirectory() as unpacked, (folder / "gpu_times.csv").open(encoding="utf-8") as file:
        for archive in folder.glob("*.tar.xz"):
            with tarfile.open(archive) as opened:
                opened.extractall(unpacked, filter="data")
        paths = {path.stem: path for home in (folder, Path(unpacked)) for path in home.glob("*.onnx")}
        for row in [row for row in csv.DictReader(file) if row["mode"] == "compiled"]:
            prepared, side = PreparedModel(open_model(paths[row["model"]])), int(row["size"])
            graph = prepared.choose(Request({"input": (int(row["batch"]), 3, side, side)})).graph
            plan = Plan(as_a_compiler_runs(graph), DTYPES["float16"])
            demands = demands_of(plan, prepared.evaluate(graph).costs, on_gpu=True)
            rates = Rates.of_target(find_target(row["target"]).target, "compiled")
            yield Case(row["model"], row["family"], rates, demands, float(row["milliseconds"]) / 1000)


def fitted(cases: Sequence[Case]) -> Shares:
    """One constant at a time, in ever smaller steps, for the least mean error in the logarithm."""

    def loss(shares: Shares) -> float:
        return statistics.fmean(abs(math.log(case.ratio(shares))) for case in cases)

    best = Shares(*[0.5] * len(Shares._fields))
    least = loss(best)
    for step in (1.5, 1.5, 1.2, 1.2, 1.07, 1.07, 1.02):
        for name in Shares._fields:
            for factor in (step, 1 / step):
                tried = best._replace(**{name: min(1, getattr(best, name) * factor)})
                if (error := loss(tried)) < least:
                    best, least = tried, error
    return best


def cross_validated(cases: Sequence[Case]) -> list[float]:
    """Each case's ratio under constants that were fitted without its family."""
    folds = {family: place % FOLDS for place, family in enumerate(sorted({case.family for case in cases}))}
    shares = [fitted([case for case in cases if folds[case.family] != fold]) for fold in range(FOLDS)]
    return [case.ratio(shares[folds[case.family]]) for case in cases]


def by_macs(cases: Sequence[Case]) -> list[float]:
    """MACs times the best factor for each card."""
    speeds = [sum(demand.macs for demand in case.demands) / case.seconds for case in cases]
    cards = [case.rates.target.name for case in cases]
    usual = {card: statistics.median(x for x, own in zip(speeds, cards, strict=True) if own == card) for card in cards}
    return [speed / usual[card] for speed, card in zip(speeds, cards, strict=True)]


def report(method: str, cases: Sequence[Case], ratios: Sequence[float]) -> None:
    for card in sorted({case.rates.target.name for case in cases}):
        own = [ratio for case, ratio in zip(cases, ratios, strict=True) if case.rates.target.name == card]
        low, high = error_of(find_target(card).target, "compiled", launch_share=0)
        shares = [statistics.median(abs(ratio - 1) for ratio in own)]
        shares.append(statistics.fmean(abs(ratio - 1) <= 0.25 for ratio in own))
        shares.append(statistics.fmean(low <= 1 / ratio <= high for ratio in own))
        print_row(method, card, len(own), *(f"{share:.1%}" for share in shares))


if __name__ == "__main__":
    found = list(cases_in(Path(sys.argv[1])))
    print("Fitted:", ", ".join(f"{name} = {value:.2f}" for name, value in fitted(found)._asdict().items()))
    print_row("Method", "Card", "Models", "Median error", "Within 25%", "Inside the range")
    report("onnxscan's constants", found, [case.ratio(Shares()) for case in found])
    report("fitted without the model's family", found, cross_validated(found))
    report("MACs × the best factor", found, by_macs(found))
