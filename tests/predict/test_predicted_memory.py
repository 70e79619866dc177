import json
import subprocess
import sys

import numpy as np
import pytest

import onnxscan
from onnxscan.backends.arena import Arena, ArenaFull
from tests.support import MODELS, build, cli, one, save

MIB = 1 << 20
WIDE = build("(float[n,262144] x) => (float[] y) { a = Exp(x) b = Exp(a) y = ReduceSum(b) }")
"""Each tensor takes 1 MiB a sample."""


def test_the_arena_doubles_splits_and_shrinks_a_region_that_does_not_fit():
    arena = Arena(limit=14 * MIB)
    first = arena.take(3 * MIB)
    assert (first.size, arena.held) == (4 * MIB, 4 * MIB)
    arena.give_back(first)
    assert (arena.take(MIB - 5).size, arena.take(3 * MIB).size, arena.held) == (MIB, 3 * MIB, 4 * MIB)
    arena.take(MIB)
    arena.take(5 * MIB)
    assert arena.held == pytest.approx((4 + 4 + 8 * 0.9**3) * MIB, abs=1024)
    with pytest.raises(ArenaFull):
        arena.take(4 * MIB)


def test_the_causes_add_up_and_half_precision_halves_them():
    model = one("MatMul(x, w)", (256, 1024), w=(1024, 512))
    full, half = (onnxscan.scan(model, target="t4", dtype=dtype) for dtype in (None, "float16"))
    for report, width in ((full, 4), (half, 2)):
        causes = report.predicted.causes
        assert [causes[name] // width for name in ("weights", "inputs", "activations")] == [2**19, 2**18, 2**17]
        assert sum(causes.values()) == report.predicted.peak_bytes
        assert report.predicted.fits is True
    assert full.totals == half.totals


@pytest.mark.parametrize(
    ("name", "dims"),
    [("unet3d.ts", {"batch": 16}), ("transformer.ts", {"sequence": 2000}), ("transformer.dynamo", {"sequence": 2000})],
)
def test_the_cpus_prediction_is_near_the_measurement(name, dims):
    report = onnxscan.scan(MODELS / f"{name}.onnx", dims=dims, target="cpu", measure=True, device="cpu")
    predicted, real = report.predicted, report.measured.peak_bytes
    assert (predicted.method, predicted.peak_bytes) == ("session", pytest.approx(real, rel=0.15))
    assert predicted.peak_range_bytes[0] <= real <= predicted.peak_range_bytes[1] <= 1.5 * predicted.peak_bytes


def test_without_the_weights_the_graph_alone_is_read(tmp_path):
    model = one("MatMul(x, w)", (1, 512), w=(512, 512))
    path = save(model, tmp_path, save_as_external_data=True, location="weights")
    (tmp_path / "weights").unlink()
    predicted = onnxscan.scan(path, target="cpu").predicted
    assert predicted.method == "static"
    assert predicted.causes["weights"] == MIB
    assert predicted.complete is True


def test_a_qdq_model_keeps_its_activations_as_bytes(tmp_path):
    body = "a = DequantizeLinear(x, s, z) v = DequantizeLinear(w, s, z) b = MatMul(a, v) y = QuantizeLinear(b, s, z)"
    weights = {"w": np.ones((64, 1024), np.uint8), "s": np.float32(0.1), "z": np.uint8(0)}
    model = build(f"(uint8[1024,64] x) => (uint8[1024,1024] y) {{ {body} }}", **weights)
    (tmp_path / "arm.toml").write_text('kind = "cpu"\nmemory_gb = 1')
    for target in ("cpu", tmp_path / "arm.toml"):
        assert onnxscan.scan(model, target=target).predicted.causes["activations"] == MIB


def test_an_unknown_shape_is_a_lower_bound_that_never_fits(tmp_path):
    model = build("(float[n,4] x) => (float[] y) { a = NonZero(x) y = Cast<to=1>(a) }")
    predicted = onnxscan.scan(model, target="h100-sxm").predicted
    assert (predicted.fits, predicted.peak_range_bytes[1], predicted.latency_range_ms[1]) == (None, None, None)
    result = cli("fit", save(model, tmp_path), "--vary", "n", "--target", "h100-sxm")
    assert result.exit_code == 1
    assert "never fits" in result.stdout


def test_classical_operators_give_only_lower_bounds(tmp_path):
    model = one("ai.onnx.ml.Scaler<offset=[0.5], scale=[2.0]>(x)", ("n", 3))
    report = onnxscan.scan(model, target="t4")
    assert report.complete is True
    assert report.predicted.complete is False
    assert report.predicted.fits is None
    assert "The figures are lower bounds." in cli("sweep", save(model, tmp_path), "--target", "t4").stdout
    assert "≥0.001" in cli(save(model, tmp_path), "--target", "t4", "--by", "node").stdout, "a CPU's launch of 1 µs"


def test_a_time_of_which_nothing_is_counted_is_unknown_in_a_sweep(tmp_path):
    path = save(one("my.Thing(x)", ("n", 3)), tmp_path)
    [row] = [line for line in cli("sweep", path, "--dim", "n=7", "--target", "t4").stdout.splitlines() if "≥" in line]
    assert row.split()[-2:] == ["?", "?"]


def test_fit_gives_the_last_size_whose_range_fits_and_verifies_it():
    result = onnxscan.fit(WIDE, "n", memory="300MiB", verify=True)
    size = result.dims["n"]
    tops = [onnxscan.scan(WIDE, dims={"n": n}, target="cpu").predicted.peak_range_bytes[1] for n in (size, size + 1)]
    assert tops[0] <= 300 * MIB < tops[1]
    assert result.limited_by == "memory"
    assert result.verified is True
    assert 3 * size * MIB < result.measured.peak_bytes <= 300 * MIB


def test_fit_takes_only_sizes_that_the_model_does():
    model = build("(float[1,1,n] x) => (float[] y) { y = Reshape(x, s) }", s=[-1, 7])
    assert onnxscan.fit(model, "n", target="t4").dims["n"] % 7 == 0


def test_an_audit_holds_the_top_of_the_range_to_its_budget(tmp_path):
    path = save(WIDE, tmp_path)
    predicted = onnxscan.scan(path, target="t4").predicted
    for budget, status in ((predicted.peak_bytes, "over_budget"), (predicted.peak_range_bytes[1], "ok")):
        (tmp_path / "budgets.toml").write_text(f'[models."*"]\npredicted_peak_bytes = {budget}')
        result = cli("audit", path, "--config", tmp_path / "budgets.toml", "--target", "t4", "--format", "json")
        assert json.loads(result.stdout)["models"][0]["status"] == status


STACKING = """last, y = Loop(passes, go, x) <body = b (int64 i, bool c, float[1,1,512,512] s)
    => (bool d, float[1,1,512,512] t, float[1,1,512,512] o) { d = Identity(c) t = Tanh(s) o = Neg(t) }>"""
TWO_RUNS = """
import re, sys, numpy, onnxruntime
session = onnxruntime.InferenceSession(sys.argv[1], providers=["CPUExecutionProvider"])
x = numpy.ones(session.get_inputs()[0].shape, numpy.float32)
for _ in range(2):
    session.run(None, {"x": x})
print(re.search("VmHWM:(.*)kB", open("/proc/self/status").read())[1])
"""
RESIZING = 'a = Resize<mode="cubic">(x, "", down) y = Resize<mode="cubic">(a, "", up)'


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the peak from /proc")
@pytest.mark.parametrize(("body", "side"), [(STACKING, 512), (RESIZING, 1536)], ids=["a Loop", "a cubic Resize"])
def test_a_kernels_own_copies_are_inside_the_range(body, side, tmp_path):
    stored = {"passes": 150, "go": np.array(True), "down": [1, 1, 0.75, 0.75], "up": [1, 1, 1.33, 1.33]}
    model = build(f"(float[1,1,{side},{side}] x) => (float y) {{ {body} }}", **stored)
    model.graph.output[0].type.tensor_type.ClearField("shape")
    path = save(model, tmp_path)
    real = 1024 * int(subprocess.check_output([sys.executable, "-c", TWO_RUNS, path]))
    predicted = onnxscan.scan(path, target="cpu").predicted
    assert predicted.peak_bytes == pytest.approx(real, rel=0.15)
    assert real < predicted.peak_range_bytes[1]
