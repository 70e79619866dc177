"""Fit the efficiency factors of the predicted GPU times to timm's published times, and give their errors.

Run export_timm.py first, or name another folder that has the models: fit_gpu.py [FOLDER]
"""

import csv
import statistics
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from fitting import best_constants
from timing import BIG, PUBLISHED, print_row

from onnxscan.analyses.prepared import PreparedModel
from onnxscan.backends.constants import COMPILED_ERROR, EFFICIENCY, EfficiencyFactors
from onnxscan.backends.pricing.interface import KernelCost
from onnxscan.backends.pricing.roofline import Roofline
from onnxscan.graph.opening import open_model
from onnxscan.predict.options import prediction_options
from onnxscan.predict.predictor import Predictor
from onnxscan.support.arguments import Request

FOLDS = 5


class Case(NamedTuple):
    model: str
    family: str
    pricing: Roofline
    kernel_costs: list[KernelCost]
    seconds: float

    def ratio(self, efficiency: EfficiencyFactors) -> float:
        """The predicted time over the real one."""
        pricing = replace(self.pricing, efficiency=efficiency)
        return sum(pricing.price(cost).seconds for cost in self.kernel_costs) / self.seconds


def cases_in(folder: Path) -> Iterator[Case]:
    for row in csv.DictReader((PUBLISHED / "timm_gpu_times.csv").read_text("utf-8").splitlines()):
        prepared, side = PreparedModel(open_model(folder / f"{row['model']}.onnx")), int(row["side"])
        graph = prepared.choose(Request({"input": (int(row["batch"]), 3, side, side)})).graph
        predictor = Predictor(prediction_options(row["target"], "float16", "compiled"))
        kernel_costs = predictor.kernel_costs(graph, prepared.evaluate(graph).costs)
        yield Case(row["model"], row["family"], predictor.pricing, kernel_costs, float(row["milliseconds"]) / 1000)


def fitted(cases: Sequence[Case]) -> EfficiencyFactors:
    return best_constants(EfficiencyFactors(*[0.5] * len(EfficiencyFactors._fields)), [case.ratio for case in cases])


def cross_validated(cases: Sequence[Case]) -> list[float]:
    """Each case's ratio under constants that were fitted without its family."""
    folds = {family: place % FOLDS for place, family in enumerate(sorted({case.family for case in cases}))}
    shares = [fitted([case for case in cases if folds[case.family] != fold]) for fold in range(FOLDS)]
    return [case.ratio(shares[folds[case.family]]) for case in cases]


def by_macs(cases: Sequence[Case]) -> list[float]:
    """MACs times the best factor for each GPU."""
    speeds = [sum(cost.macs for cost in case.kernel_costs) / case.seconds for case in cases]
    gpus = [case.pricing.target.name for case in cases]
    usual = {gpu: statistics.median(x for x, own in zip(speeds, gpus, strict=True) if own == gpu) for gpu in gpus}
    return [speed / usual[gpu] for speed, gpu in zip(speeds, gpus, strict=True)]


def report(method: str, cases: Sequence[Case], ratios: Sequence[float]) -> None:
    for gpu in sorted({case.pricing.target.name for case in cases}):
        own = [ratio for case, ratio in zip(cases, ratios, strict=True) if case.pricing.target.name == gpu]
        low, high = COMPILED_ERROR
        shares = [statistics.median(abs(ratio - 1) for ratio in own)]
        shares.append(statistics.fmean(abs(ratio - 1) <= 0.25 for ratio in own))
        shares.append(statistics.fmean(low <= 1 / ratio <= high for ratio in own))
        print_row(method, gpu, len(own), *(f"{share:.1%}" for share in shares))


if __name__ == "__main__":
    found = list(cases_in(Path(sys.argv[1]) if sys.argv[1:] else BIG / "timm"))
    print("Fitted:", ", ".join(f"{name} = {value:.2f}" for name, value in fitted(found)._asdict().items()))
    print_row("Method", "GPU", "Models", "Median error", "Within 25%", "Inside the range")
    report("onnxscan's constants", found, [case.ratio(EFFICIENCY) for case in found])
    report("fitted without the model's family", found, cross_validated(found))
    report("MACs × the best factor", found, by_macs(found))
