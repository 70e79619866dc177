"""What breaks a release although no cost has risen, and the gates on measured time and on the outputs' error."""

import json
import shutil

import numpy as np
import pytest

import onnxscan
from onnxscan.commands.audit import schedule
from tests.precision.cases import all_in_float16, rms_norm, with_peak
from tests.support import MODELS, build, cli, one, save


def classifier(name="x", classes=14, dtype="float", batch="n", **weights):
    text = f"({dtype}[{batch},8] {name}) => (float[{batch},{classes}] y) {{ a = Cast<to=1>({name}) y = MatMul(a, w) }}"
    return build(text, **{"w": (8, classes)} | weights)


@pytest.fixture
def zoo(tmp_path):
    """With a baseline beside it."""
    folder = tmp_path / "zoo"
    (folder / "old").mkdir(parents=True)
    for name in ("a.onnx", "b.onnx", "old/c.onnx"):
        save(classifier(), folder, name)
    cli("audit", folder, "-o", tmp_path / "baseline.json")
    return folder


def said(zoo, code, paths=None, **options):
    rows = onnxscan.audit(paths or zoo, baseline=zoo.parent / "baseline.json", cache=False, **options)
    return [finding.message for row in rows for finding in row.findings if finding.code == code]


def edit_baseline(zoo, change):
    document = json.loads((zoo.parent / "baseline.json").read_text())
    for row in document["models"]:
        change(row)
    (zoo.parent / "baseline.json").write_text(json.dumps(document))


def as_version_0_2(row):
    for key in ("outputs", "declared_shapes", "by_module", "by_operator"):
        del row[key]


def test_a_deleted_model_has_a_row_of_its_own_and_no_other_is_blamed(zoo):
    (zoo / "b.onnx").unlink()
    rows = onnxscan.audit(zoo, baseline=zoo.parent / "baseline.json")
    assert [(row.path, row.status, row.error, len(row.findings)) for row in rows] == [
        ("a.onnx", "ok", None, 0),
        ("b.onnx", "failed", "The baseline has b.onnx, which is gone.", 1),
        ("old/c.onnx", "ok", None, 0),
    ]


def test_a_model_is_missed_where_a_shell_has_expanded_the_glob_and_not_if_it_is_only_left_out(zoo):
    assert said(zoo, "missing_model", zoo / "a.onnx") == []
    (zoo / "b.onnx").unlink()
    assert said(zoo, "missing_model", zoo / "a.onnx") == ["The baseline has b.onnx, which is gone."]


def test_a_model_is_missed_with_its_whole_folder(tmp_path):
    for name in "xyz":
        (tmp_path / name).mkdir()
        save(classifier(), tmp_path / name)
    cli("audit", *(tmp_path / name for name in "xyz"), "-o", tmp_path / "baseline.json")
    shutil.rmtree(tmp_path / "z")
    rows = onnxscan.audit([tmp_path / "x", tmp_path / "y"], baseline=tmp_path / "baseline.json")
    assert [(row.path, row.passed) for row in rows][1:] == [("y/model.onnx", True), ("z/model.onnx", False)]


def test_a_baseline_that_was_renewed_without_a_model_no_longer_misses_it(zoo):
    (zoo / "b.onnx").unlink()
    arguments = "audit", zoo, "--baseline", zoo.parent / "baseline.json"
    assert cli(*arguments, "-o", zoo.parent / "next.json").exit_code == 1
    assert cli("audit", zoo, "--baseline", zoo.parent / "next.json").exit_code == 0


@pytest.mark.parametrize(("audited", "missing"), [("a*.onnx", 0), ("*.onnx", 1), ("**/*.onnx", 2)])
def test_a_glob_misses_only_what_it_would_have_found(zoo, audited, missing):
    (zoo / "b.onnx").unlink()
    (zoo / "old/c.onnx").unlink()
    assert len(said(zoo, "missing_model", zoo / audited)) == missing


@pytest.mark.parametrize(
    ("changes", "messages"),
    [
        ({"name": "image"}, ["The input x is now named image."]),
        ({"classes": 13}, ["The output y had the shape [n, 14], and now has [n, 13]."]),
        ({"dtype": "float16"}, ["The input x was float32, and is now float16."]),
        ({"batch": "unk__7"}, []),
    ],
)
def test_a_changed_interface_is_spelled_out(zoo, changes, messages):
    save(classifier(**changes), zoo, "a.onnx")
    assert said(zoo, "interface_changed") == messages


def changes_between(folder, before, after, **options):
    save(before, folder)
    (folder / "old.json").write_text(json.dumps(onnxscan.audit(folder, **options).to_dict()))
    (row,) = onnxscan.audit(save(after, folder), baseline=folder / "old.json", **options)
    return [finding.message for finding in row.findings if finding.code == "interface_changed"]


@pytest.mark.parametrize("declared", ["?,?", "n,10"])
def test_an_output_changes_its_shape_behind_an_open_or_a_stale_axis(tmp_path, declared):
    text = f"(float[n,8] x) => (float[{declared}] y) {{ y = MatMul(x, w) }}"
    found = changes_between(tmp_path, build(text, w=(8, 10)), build(text, w=(8, 5)))
    assert found == ["The output y had the shape [1, 10], and now has [1, 5]."]


def test_the_order_of_the_outputs_belongs_to_the_interface(tmp_path):
    first, second = (
        build(f"(float[2] x) => (float[2] {a}, float[2] {b}) {{ y = Neg(x) z = Abs(x) }}") for a, b in ("yz", "zy")
    )
    assert changes_between(tmp_path, first, second) == ["The outputs came in the order y, z, and now come as z, y."]


def test_a_length_that_the_data_decide_is_no_part_of_the_interface(tmp_path):
    text = "(float[64] x) => (int64[1,n] y) { kept = Greater(x, limit) y = NonZero(kept) }"
    assert changes_between(tmp_path, build(text, limit=0.2), build(text, limit=0.8), run=True, device="cpu") == []


def test_an_older_baseline_is_compared_on_what_it_has(zoo):
    edit_baseline(zoo, as_version_0_2)
    save(classifier(name="image", classes=13), zoo, "a.onnx")
    assert said(zoo, "interface_changed") == ["The input x is now named image."]


@pytest.mark.parametrize("analyses", [{}, {"sparsity": True}])
def test_one_nan_is_reported_once(tmp_path, analyses):
    weights = np.ones((8, 14), np.float32)
    weights[3, :2] = np.nan
    (row,) = onnxscan.audit(save(classifier(w=weights), tmp_path), **analyses)
    assert [finding.code for finding in row.findings] == ["nan_weights"]
    assert "it is 2 of 112 values" in row.error


def test_a_mask_and_a_filler_are_no_fault():
    masked = one("Add(x, mask)", (2,), mask=np.float32([0, -np.inf]))
    filled = one("Where(keep, x, nan)", (2,), keep=np.array([True, False]), nan=np.float32("nan"))
    assert onnxscan.check(masked).findings == onnxscan.check(filled).findings == ()


def test_a_random_length_is_the_same_in_every_run():
    body = "noise = RandomNormalLike(x) positive = Relu(noise) places = NonZero(positive) y = Neg(places)"
    model = build(f"(float[4096] x) => (int64[1,n] y) {{ {body} }}")
    assert len({onnxscan.scan(model, run=True, device="cpu").outputs[0].shape for _ in range(3)}) == 1
    assert onnxscan.compare(model, model).agree


def two_layers(hidden):
    body = "a = MatMul(x, u) y = MatMul(a, v)"
    model = build(f"(float[n,8] x) => (float[n,2] y) {{ {body} }}", u=(8, hidden), v=(hidden, 2))
    model.graph.node[0].name, model.graph.node[1].name = "/body/MatMul", "/head/MatMul"
    return model


def test_a_regression_names_the_modules_that_rose_most(zoo):
    save(two_layers(4), zoo, "a.onnx")
    cli("audit", zoo, "-o", zoo.parent / "baseline.json")
    save(two_layers(5), zoo, "a.onnx")
    rise = next(message for message in said(zoo, "regression") if message.startswith("macs"))
    assert rise.endswith("It rose most in body (+8), head (+2).")


@pytest.mark.parametrize("is_old", [False, True])
def test_diff_takes_a_row_of_an_audit_at_its_sizes(zoo, is_old):
    save(two_layers(4), zoo, "a.onnx")
    cli("audit", zoo, "--dim", "n=10", "-o", zoo.parent / "baseline.json")
    edit_baseline(zoo, as_version_0_2 if is_old else len)
    result = cli("diff", zoo.parent / "baseline.json", save(two_layers(5), zoo, "a.onnx"), "--format", "json")
    found = json.loads(result.stdout)
    assert found["totals"]["macs"] == {"a": 400, "b": 500, "change": 100}
    assert [(x["name"], x["macs"]["change"]) for x in found["modules"]] == (
        [] if is_old else [("body", 80), ("head", 20)]
    )


def test_diff_says_if_the_audit_lacks_the_model(zoo):
    result = cli("diff", zoo.parent / "baseline.json", MODELS / "unet3d.ts.onnx")
    assert result.exit_code == 2 and "no row for unet3d.ts.onnx" in result.stderr


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    folder = tmp_path_factory.mktemp("measured")
    (row,) = onnxscan.audit(save(classifier(), folder, "a.onnx"), measure=True, device="cpu", cache=False)
    return row.to_dict()


def timed(monkeypatch, measured, *milliseconds):
    """Each measurement takes the next of these times."""
    times = iter(milliseconds)

    def in_pool(jobs, *_):
        for job in jobs:
            row = measured | {"measured": measured["measured"] | {"latency_ms": next(times)}}
            yield job, {"row": json.dumps(row), "names": [], "stamps": {}}

    monkeypatch.setattr(schedule, "in_pool", in_pool)


@pytest.mark.parametrize(("times", "status"), [([11.9], "ok"), ([30, 30, 11], "ok"), ([30, 12.1, 30], "over_budget")])
def test_a_slowdown_is_measured_again_before_it_fails(zoo, monkeypatch, measured, times, status):
    edit_baseline(zoo, lambda row: row.update(measured=measured["measured"] | {"latency_ms": 10}))
    timed(monkeypatch, measured, *times)
    (row,) = onnxscan.audit(zoo / "a.onnx", baseline=zoo.parent / "baseline.json", max_slowdown="20%", cache=False)
    assert (row.status, row.measured.latency_ms) == (status, min(times))


def test_times_from_another_device_are_not_compared(zoo, monkeypatch, measured):
    edit_baseline(
        zoo, lambda row: row.update(measured=measured["measured"] | {"latency_ms": 1, "hardware": "an abacus"})
    )
    timed(monkeypatch, measured, 30)
    (row,) = onnxscan.audit(zoo / "a.onnx", baseline=zoo.parent / "baseline.json", max_slowdown="20%", cache=False)
    assert (row.status, [finding.code for finding in row.findings]) == ("ok", ["other_device"])


@pytest.mark.parametrize(("times", "status"), [([25, 19], "ok"), ([25, 22, 21], "over_budget")])
def test_the_measured_time_can_be_a_budget(zoo, monkeypatch, measured, times, status):
    (zoo / "budgets.toml").write_text('[models."*"]\nlatency_ms = "20 ms"')
    timed(monkeypatch, measured, *times)
    assert [row.status for row in onnxscan.audit(zoo / "a.onnx", config=zoo / "budgets.toml", cache=False)] == [status]


def test_variants_get_the_error_of_their_outputs(tmp_path):
    for name, factor in (("model", 1.0), ("near", 1.02), ("far", 1.5)):
        save(one("Mul(x, k)", (4, 8), k=factor), tmp_path, f"{name}.onnx")
    save(one("ReduceSum(x)", (4, 8)), tmp_path, "other.onnx")
    (tmp_path / "budgets.toml").write_text('[models."*"]\noutput_error = "5%"')
    rows = list(onnxscan.audit(tmp_path, against="model.onnx", config=tmp_path / "budgets.toml", cache=False))
    assert [row.output_error for row in rows] == [pytest.approx(0.5), 0, pytest.approx(0.02, rel=1e-4), None]
    assert [row.status for row in rows] == ["over_budget", "ok", "ok", "failed"]
    table = cli("audit", tmp_path, "--against", tmp_path / "model.onnx", columns=80).stdout
    assert "50.0%" in table and "[not_compared] other.onnx" in table


def test_nothing_passes_against_an_original_that_gives_nan(tmp_path):
    save(one("Mul(x, k)", (4,), k=np.float32("nan")), tmp_path)
    save(one("Neg(x)", (4,)), tmp_path, "other.onnx")
    assert [row.output_error for row in onnxscan.audit(tmp_path, against="model", cache=False)] == [None, None]


def test_a_model_can_name_its_own_sample(tmp_path):
    """Only the large input overflows in float16."""
    for name, peak in (("small", 1), ("large", 1000)):
        save(all_in_float16(rms_norm()), tmp_path, f"{name}.onnx")
        np.savez(tmp_path / f"{name}.npz", **with_peak(peak))
    (tmp_path / "own.toml").write_text('[models.large]\nsample = "large.npz"')
    options = {"against": save(rms_norm(), tmp_path), "sample": tmp_path / "small.npz", "config": tmp_path / "own.toml"}
    errors = {row.path: row.output_error for row in onnxscan.audit(tmp_path, cache=False, **options)}
    assert errors["small.onnx"] < 0.01 < 0.1 < errors["large.onnx"]
