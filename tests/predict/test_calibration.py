"""The probes, and the rates that follow from their times."""

from dataclasses import replace
from math import hypot

import pytest

import onnxscan
from onnxscan.backends.pricing.interface import KernelCost, Loop, Workload
from onnxscan.commands.calibrate.probes import PROBES
from onnxscan.commands.calibrate.solve import TimedProbe, solve
from onnxscan.hardware.rates import RATES, KernelClass
from onnxscan.hardware.target import Target
from tests.support import MODELS, one

CPU = Target(name="cpu", kind="cpu", bandwidth_gb_s=1, fp32_tflops=1)


def timed_softmax(key, rows, microseconds):
    """Of a million elements. Without a calibrated launch, a CPU takes one microsecond to start it."""
    workload = Workload(KernelClass.SOFTMAX, loops=(Loop(KernelClass.SOFTMAX, 10**6, rows),))
    return TimedProbe(RATES[key], [KernelCost(None, "cpu", 1, workload)], [(1 + microseconds) / 1e6])


def rates_from(*timed):
    return {rate.key: value for rate, value in solve(CPU, timed).rates.items()}


def test_two_rates_that_depend_on_each_other_are_told_apart():
    long_rows = timed_softmax("softmax_gelements_s", 10_000, 500 + 200)
    short_rows = timed_softmax("softmax_row_ns", 50_000, 500 + 1000)
    expected = {"softmax_gelements_s": 2, "softmax_row_ns": 20}
    assert rates_from(long_rows, short_rows) == pytest.approx(expected, rel=0.01)


def test_a_rate_that_its_probe_does_not_show_is_left_out():
    """As that of a change of layout is, on a CPU without blocked kernels."""
    shown, hidden = timed_softmax("softmax_gelements_s", 0, 500), timed_softmax("reorder_gelements_s", 0, 600)
    assert list(rates_from(shown, hidden)) == ["softmax_gelements_s"]


@pytest.mark.parametrize("key", ["softmax_gelements_s", "softmax_row_ns"])
def test_a_cost_that_the_launch_hides_is_negligible_and_has_no_figure(key):
    calibration = solve(CPU, [timed_softmax(key, 1000, microseconds=-0.5)])
    assert calibration.rates == {}
    assert [rate.key for rate in calibration.negligible] == [key]


def test_a_calibration_keeps_the_spread_of_its_times():
    noisy = replace(timed_softmax("softmax_gelements_s", 0, 0), seconds=[9, 2, 1, 3])
    assert solve(CPU, [noisy]).speed_spread == 1.5


def test_the_slowest_and_the_fastest_times_do_not_count():
    timed = replace(timed_softmax("launch_us", 0, 0), seconds=[9, 2, 1, 4])
    assert (timed.usual_seconds, timed.spread) == (3, 2)


def test_no_two_layers_of_a_probe_have_equal_weights():
    for probe in PROBES["cpu"]():
        stored = probe._replace(layers=min(probe.layers, 2)).model().graph.initializer
        large = [tensor.raw_data for tensor in stored if len(tensor.raw_data) > 4096]
        assert len(set(large)) == len(large), probe.rate


def test_a_calibration_of_the_first_release_still_gives_times_and_asks_for_a_new_one():
    saved = MODELS.parent / "tests" / "zoo" / "saved" / "target-v1.toml"
    predicted = onnxscan.scan(one("BatchNormalization(x, w, w, w, w)", (1, 5, 1000), w=(5,)), target=saved).predicted
    launch, arithmetic, reading = 2, 5000 / 5000, (2 * 5000 + 5) * 4 / 20_000
    assert predicted.latency_ms == pytest.approx((launch + hypot(arithmetic, reading)) / 1000, rel=1e-3)
    assert "calibrate again" in predicted.notes[0]
