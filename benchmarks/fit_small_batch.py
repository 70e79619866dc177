"""Fit the launch times and the T4's sustained share to published times at small batches, and give their errors.

Run export_small_batch.py first. The Jetsons' times are in no fit: they take the share of the T4.
"""

import csv
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from fitting import best_constants
from timing import BIG, PUBLISHED, print_row

from onnxscan.analyses.prepared import PreparedModel
from onnxscan.backends.constants import LAUNCH_TIMES, LaunchTimes
from onnxscan.backends.pricing.gpu import GpuRoofline
from onnxscan.backends.pricing.interface import KernelCost
from onnxscan.graph.opening import open_model
from onnxscan.predict.options import prediction_options
from onnxscan.predict.predictor import Predictor
from onnxscan.support.arguments import Request


class Constants(NamedTuple):
    kernel: float
    filling: float
    onnxruntime: float
    sustained_share: float


class Case(NamedTuple):
    row: dict[str, str]
    pricing: GpuRoofline
    kernel_costs: list[KernelCost]
    floor_ms: float

    @property
    def held_out_with(self) -> str:
        """onnxruntime's times are all of one graph."""
        return self.row["source" if self.row["engine"] == "onnxruntime" else "family"]

    def ratio(self, constants: Constants | None = None) -> float:
        """The predicted time over the real one."""
        pricing, target = self.pricing, self.pricing.target
        if constants:
            target = replace(target, sustained_share=target.sustained_share and constants.sustained_share)
            pricing = replace(pricing, target=target, launch_times=LaunchTimes(*constants[:3]))
        return 1000 * sum(pricing.price(cost).seconds for cost in self.kernel_costs) / float(self.row["milliseconds"])


@cache
def prepared(name: str) -> PreparedModel:
    return PreparedModel(open_model(BIG / "small_batch" / f"{name}.onnx"))


def all_cases() -> Iterator[Case]:
    for row in csv.DictReader((PUBLISHED / "small_batch_times.csv").read_text("utf-8").splitlines()):
        dims = {"batch": int(row["batch"]), "sequence": int(row["size"])} if row["family"] == "bert" else {}
        graph = prepared(row["model"]).choose(Request(dims=dims)).graph
        costs = prepared(row["model"]).evaluate(graph).costs
        predictor = Predictor(prediction_options(row["target"], row["dtype"], row["engine"]))
        pricing = getattr(predictor.pricing, "gpu", predictor.pricing)
        yield Case(row, pricing, predictor.kernel_costs(graph, costs), 1000 * predictor.timing_of(graph, costs).floor)


def fitted(cases: Sequence[Case]) -> Constants:
    ratios = [case.ratio for case in cases if not case.pricing.target.unified_memory]
    return best_constants(Constants(6e-6, 6e-6, 10e-6, 0.7), ratios)


if __name__ == "__main__":
    cases = list(all_cases())
    print(f"Fitted: {fitted(cases)}\nIn use: {LAUNCH_TIMES}")
    groups = {case.held_out_with for case in cases}
    without = {group: fitted([case for case in cases if case.held_out_with != group]) for group in groups}
    print_row("Engine", "Device", "Times", "Median error", "Held out", "Inside the range", "Under the floor")
    for engine, target in sorted({(case.row["engine"], case.row["target"]) for case in cases}):
        own = [case for case in cases if (case.row["engine"], case.row["target"]) == (engine, target)]
        held_out, (low, high) = [case.ratio(without[case.held_out_with]) for case in own], own[0].pricing.error
        shares = [statistics.median(abs(x - 1) for x in each) for each in ([case.ratio() for case in own], held_out)]
        shares.append(statistics.fmean(low <= 1 / ratio <= high for ratio in held_out))
        beaten = sum(float(case.row["milliseconds"]) < case.floor_ms for case in own)
        print_row(engine, target, len(own), *(f"{share:.0%}" for share in shares), beaten)
    real = [1 / case.ratio(without[case.held_out_with]) for case in cases if case.row["engine"] == "tensorrt"]
    low, *_, high = statistics.quantiles(real, n=20)
    print(f"Held out, 90% of TensorRT's real times are {low:.2f} to {high:.2f} times the prediction.")
