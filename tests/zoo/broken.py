"""For each cause of a failed audit, a folder and the options that show it. Each also holds a healthy model."""

import numpy as np
from onnx import TensorProto

from tests.predict.made_up import target_file
from tests.support import build, cli, one, save

LFS_POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 4096\n"


def dense(columns=32, name="x", **weights):
    text = f"(float[n,32] {name}) => (float[n,{columns}] y) {{ y = MatMul({name}, w) }}"
    return build(text, **{"w": (32, columns)} | weights)


def _bad(folder, model, *options):
    save(model, folder, "bad.onnx")
    return options


def _with_weight_file(folder, change):
    save(dense(), folder, "bad.onnx", save_as_external_data=True, location="bad.data")
    change(folder / "bad.data")
    return ()


def _after_a_baseline(folder, change, *options):
    save(dense(), folder, "bad.onnx")
    cli("audit", folder, "-o", folder / "baseline.json")
    change(folder / "bad.onnx")
    return "--baseline", folder / "baseline.json", *options


def _from_the_future(folder):
    model = dense()
    model.ir_version = 99
    return _bad(folder, model)


def _with_one_value(folder, value):
    weights = np.ones((32, 32), np.float32)
    weights[3, 4] = value
    return _bad(folder, dense(w=weights))


def _cut_short_inside_the_file(folder):
    model = dense()
    model.graph.initializer[0].raw_data = model.graph.initializer[0].raw_data[:100]
    return _bad(folder, model)


def _no_model(folder):
    (folder / "bad.onnx").write_text(LFS_POINTER)
    return ()


def _too_large(folder):
    return _bad(folder, one("Neg(x)", (64, 1 << 20)), "--target", target_file(folder, memory_gb=0.3, overhead_mb=1))


def _over_its_budget(folder):
    (folder / "budgets.toml").write_text("[models.bad]\nmacs = 1023")
    return _bad(folder, dense(), "--config", folder / "budgets.toml")


def _with_fewer_columns(folder):
    return _bad(folder, dense(columns=8), "--against", "good.onnx")


def _heavier(path):
    body = "a = MatMul(x, v) y = MatMul(a, w)"
    save(build(f"(float[n,32] x) => (float[n,32] y) {{ {body} }}", v=(32, 32), w=(32, 32)), path.parent, path.name)


def _failing_on_its_data(folder):
    text = f"(float[4] x) => (float[4] y) {{ a = Add(x, far) i = Cast<to={TensorProto.INT64}>(a) y = Gather(x, i) }}"
    return _bad(folder, build(text, far=100.0), "--run", "--device", "cpu", "--ignore", "not_checked")


BAKED = build("(float[batch,6,4] x) => (float[batch,6,4] y) { y = Reshape(x, s) }", s=[1, 6, -1])
DENORMAL = dense(w=np.full((32, 32), 1e-40, np.float32))

CAUSES = {
    "a newer IR version": ("does_not_load", _from_the_future),
    "a NaN": ("nan_weights", lambda folder: _with_one_value(folder, np.nan)),
    "an infinity": ("nan_weights", lambda folder: _with_one_value(folder, np.inf)),
    "no weight file": ("weights_missing", lambda folder: _with_weight_file(folder, lambda file: file.unlink())),
    "a short weight file": (
        "weights_missing",
        lambda folder: _with_weight_file(folder, lambda file: file.write_bytes(file.read_bytes()[:-1])),
    ),
    "a pointer for weights": (
        "weights_missing",
        lambda folder: _with_weight_file(folder, lambda file: file.write_text(LFS_POINTER)),
    ),
    "a short tensor": ("weights_missing", _cut_short_inside_the_file),
    "a pointer for a model": ("scan_failed", _no_model),
    "shapes that do not fit": ("does_not_run", lambda folder: _bad(folder, one("Conv(x, w)", (1, 4, 3), w=(2, 2, 1)))),
    "a baked batch": ("baked_size", lambda folder: _bad(folder, BAKED)),
    "too large": ("does_not_fit", _too_large),
    "a failed run": ("run_failed", _failing_on_its_data),
    "other outputs": ("not_compared", _with_fewer_columns),
    "a budget": ("over_budget", _over_its_budget),
    "deleted": ("missing_model", lambda folder: _after_a_baseline(folder, lambda path: path.unlink())),
    "a renamed input": (
        "interface_changed",
        lambda folder: _after_a_baseline(folder, lambda path: save(dense(name="image"), folder, path.name)),
    ),
    "twice the work": ("regression", lambda folder: _after_a_baseline(folder, _heavier)),
    "a warning, strictly": ("denormal_weights", lambda folder: _bad(folder, DENORMAL, "--strict")),
    "a note that is named": (
        "unused_initializers",
        lambda folder: _bad(folder, dense(spare=(3,)), "--fail-on", "unused_initializers"),
    ),
}
"""The code of each, and a function that makes `bad.onnx` in a folder and gives the options."""


def zoo_with(cause, folder):
    """The code of the cause, and the arguments of an audit that fails for it."""
    code, make = CAUSES[cause]
    save(dense(), folder, "good.onnx")
    return code, ("audit", folder, *make(folder))
