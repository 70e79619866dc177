import csv
import json

import pytest

import onnxscan
from tests.support import MODELS, build, cli, one, save

BODY = """a = Conv<pads=[1,1,1,1]>(x, w) b = MaxPool<kernel_shape=[8,8], strides=[8,8]>(a)
    c = Resize(b, "", scales) y = Concat<axis=1>(a, c)"""
NET = build(f"(float[batch,3,height,width] x) => (float[] y) {{ {BODY} }}", w=(4, 3, 3, 3), scales=[1.0, 1.0, 8.0, 8.0])
MACS_PER_PIXEL = 4 * 3 * 3 * 3
LISTS = "--dim", "height,width=16,20", "--dim", "batch=1,2"


@pytest.fixture
def path(tmp_path):
    return save(NET, tmp_path)


def test_a_row_for_each_combination(path):
    result = json.loads(cli("sweep", path, *LISTS, "--format", "json").stdout)
    assert [(row["dims"], row["valid"], row["totals"] and row["totals"]["macs"]) for row in result["rows"]] == [
        ({"batch": 1, "height": 16, "width": 16}, True, 256 * MACS_PER_PIXEL),
        ({"batch": 2, "height": 16, "width": 16}, True, 512 * MACS_PER_PIXEL),
        ({"batch": 1, "height": 20, "width": 20}, False, None),
        ({"batch": 2, "height": 20, "width": 20}, False, None),
    ]
    assert result["rows"][2]["reason"].startswith("height 20 does not fit; 16 and 24 do")
    assert result["valid"]["height"] == {"minimum": 8, "maximum": None, "step": 8, "remainders": []}
    assert result["formulas"]["macs"] == f"{MACS_PER_PIXEL} * batch * height * width"
    assert result == onnxscan.sweep(path, dims={("height", "width"): [16, 20], "batch": range(1, 3)}).to_dict()


def test_the_other_formats(path, tmp_path):
    rows = list(csv.DictReader(cli("sweep", path, *LISTS, "--format", "csv").stdout.splitlines()))
    assert [(row["batch"], row["macs"]) for row in rows] == [("1", "27648"), ("2", "55296"), ("1", ""), ("2", "")]
    for form in ("table", "markdown", "html"):
        text = cli("sweep", path, *LISTS, "--format", form, columns=80).stdout
        assert all(part in text for part in ("no fit", "multiples of 8 from 8", "108 * batch * height * width"))
    assert cli("sweep", path, *LISTS, "-o", tmp_path / "sweep.html").exit_code == 0
    assert "<svg" in (tmp_path / "sweep.html").read_text()
    assert cli("sweep", path, *LISTS, "--strict").exit_code == 1


def test_without_lists_it_picks_valid_sizes():
    rows = onnxscan.sweep(NET).rows
    assert len(rows) > 2
    for row in rows:
        assert row.totals.macs == row.dims["batch"] * row.dims["height"] * row.dims["width"] * MACS_PER_PIXEL


def test_a_formula_is_stated_only_where_no_stride_rounds():
    model = one("Conv<strides=[4], pads=[1,1]>(x, w)", (1, 1, "length"), w=(2, 1, 3))
    result = onnxscan.sweep(model, dims={"length": [10, 12]})
    assert [row.totals.macs for row in result.rows] == [3 * 6, 3 * 6]
    assert (result.valid["length"].step, result.formulas_hold_for["length"].step) == (1, 4)
    assert result.formulas["macs"] == "3 * length // 2"


def test_a_formula_ends_where_a_long_input_is_cut():
    text = "(float[1,1,n] x) => (float[] y) { a = Slice(x, zero, end, last) y = Conv(a, w) }"
    result = onnxscan.sweep(build(text, zero=[0], end=[30_000], last=[2], w=(5, 1, 1)))
    assert (result.valid["n"].maximum, result.formulas_hold_for["n"].maximum) == (None, 30_000)
    assert result.formulas["macs"] == "5 * n"


@pytest.mark.parametrize("frame", [100, 441, 1024])
def test_frames_of_any_length(frame):
    valid = onnxscan.sweep(one("Reshape(x, target)", (1, "n"), target=[1, -1, frame])).valid["n"]
    assert (valid.minimum, valid.maximum, valid.step) == (frame, None, frame)


@pytest.mark.parametrize(("call", "minimum"), [('Pad<mode="reflect">(x, pads)', 8), ("Gather<axis=1>(x, index)", 11)])
def test_a_minimum_that_no_shape_shows(call, minimum):
    assert onnxscan.sweep(one(call, (1, "n"), pads=[0, 7, 0, 7], index=[10])).valid["n"].minimum == minimum


def test_an_uncounted_node_leaves_no_formula(tmp_path):
    path = save(build("(float[n,4] x) => (float[] y) { a = Relu(x) y = my.Odd(a) }"), tmp_path)
    result = onnxscan.sweep(path)
    assert (set(result.formulas.values()), {row.complete for row in result.rows}) == ({None}, {False})
    assert "No exact formula was found" in cli("sweep", path).stdout


def test_attention_is_quadratic():
    body = "q = MatMul(x, w) k = Transpose<perm=[0,2,1]>(x) y = MatMul(q, k)"
    text = f"(float[batch,sequence,8] x) => (float[] y) {{ {body} }}"
    assert onnxscan.sweep(build(text, w=(8, 8))).formulas["macs"] == "batch * (64 * sequence + 8 * sequence**2)"


@pytest.mark.parametrize("name", ["transformer.ts.onnx", "transformer.dynamo.onnx", "unet3d.ts.onnx"])
def test_formulas_of_real_exports(name):
    result = onnxscan.sweep(MODELS / name)
    dims = {dim: valid.minimum + 37 * valid.step for dim, valid in result.formulas_hold_for.items()}
    totals = onnxscan.scan(MODELS / name, dims=dims).totals
    assert [eval(result.formulas[figure], dict(dims)) for figure in ("macs", "flops")] == [totals.macs, totals.flops]


@pytest.mark.parametrize("name", ["batch", "x[0]"])
def test_a_fixed_batch_is_swept(tmp_path, name):
    model = build(
        "(float[1,6] x) => (float[] y) { a = Reshape(x, target) y = MatMul(a, w) }", target=[1, 2, 3], w=(3, 5)
    )
    result = cli("sweep", save(model, tmp_path), "--dim", f"{name}=1,4", "--format", "csv")
    rows = csv.DictReader(result.stdout.splitlines())
    assert [(row[name], row["macs"]) for row in rows] == [("1", "30"), ("4", "120")]
    assert "[batch_overridden]" in result.stderr
    assert onnxscan.scan(model, dims={name: 4}).outputs[0].shape == (4, 2, 5)


def test_names_stay_text(tmp_path):
    model = one("Relu(x)", ("n",))
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "</script><b>\x1b[2J"
    path = save(model, tmp_path)
    assert "\x1b" not in cli("sweep", path).stdout
    assert "<b>" not in cli("sweep", path, "--format", "html").stdout


@pytest.mark.parametrize(
    ("lists", "message"),
    [
        (["depth=1,2"], "no dimension named depth"),
        (["height=8,big"], "big"),
        (["height=8,16", "height,width=24,32"], "given twice"),
        ([f"{name}={','.join(map(str, range(1, 30)))}" for name in ("batch", "height", "width")], "24,389"),
    ],
)
def test_wrong_lists(path, lists, message):
    result = cli("sweep", path, *(word for each in lists for word in ("--dim", each)))
    assert result.exit_code == 2
    assert message in result.stderr


def test_a_scan_takes_one_size_for_several_names_and_points_to_sweep(path):
    report = json.loads(cli(path, "--dim", "height,width=16", "--format", "json").stdout)
    assert report["inputs"][0]["shape"] == [1, 3, 16, 16]
    assert "sweep" in cli(path, "--dim", "height=16,24").stderr
