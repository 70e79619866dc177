"""What an audit holds a model to: a target, the budgets on predictions, and a baseline at other sizes."""

import pytest

import onnxscan
from tests.predict.made_up import ONLY_LAUNCHES, target_file
from tests.support import build, cli, one, save

NEGATION = one("Neg(x)", (64, 262144))
"""With 100 MB of overhead and 64 MiB each for the input and the output, it takes 0.2342 GB."""


def findings(path, **options):
    [row] = onnxscan.audit(path, **options)
    return [finding.code for finding in row.findings]


@pytest.mark.parametrize(("memory_gb", "expected"), [(0.234, ["does_not_fit"]), (0.235, ["may_not_fit"]), (1, [])])
def test_a_model_does_not_fit_if_its_figure_is_over_the_targets_memory(tmp_path, memory_gb, expected):
    target = target_file(tmp_path, memory_gb=memory_gb, overhead_mb=100)
    assert findings(save(NEGATION, tmp_path), target=target) == expected


def test_a_kept_row_is_not_used_once_the_target_file_has_changed(tmp_path):
    path, cache = save(NEGATION, tmp_path), tmp_path / "cache"
    assert findings(path, cache=cache, target=target_file(tmp_path, memory_gb=8)) == []
    assert findings(path, cache=cache, target=target_file(tmp_path, memory_gb=0.1)) == ["does_not_fit"]


def budget(folder, line):
    (folder / "budgets.toml").write_text(f'[models."*"]\n{line}')
    return folder / "budgets.toml"


@pytest.mark.parametrize(("most", "expected"), [(2.54, ["over_budget"]), (2.56, [])])
def test_the_top_of_the_times_range_must_keep_to_its_budget(tmp_path, most, expected):
    """One launch of 1 ms can take 1.7 × 1.5 = 2.55 ms."""
    config, target = budget(tmp_path, f"predicted_latency_ms = {most}"), target_file(tmp_path, **ONLY_LAUNCHES)
    assert findings(save(NEGATION, tmp_path), config=config, target=target) == expected


def test_a_time_that_cannot_be_predicted_never_passes_a_budget(tmp_path):
    config, target = budget(tmp_path, "predicted_latency_ms = 1e9"), target_file(tmp_path, memory_gb=8)
    assert findings(save(NEGATION, tmp_path), config=config, target=target) == ["over_budget"]


def at_one_then_audited_at_eight(folder, before, after):
    cli("audit", save(before, folder), "--dim", "n=1", "-o", folder / "old.json")
    [row] = onnxscan.audit(save(after, folder), dims={"n": 8}, baseline=folder / "old.json")
    return row


def test_a_baseline_at_other_sizes_is_compared_at_its_own(tmp_path):
    """The second model has the same weights and interface, and multiplies by them a hundred times."""
    once = build("(float[n,4] x) => (float[n,4] y) { y = MatMul(x, w) }", w=(4, 4))
    body = "many = Tile(x, times) z = MatMul(many, w) n = Shape<end=1>(x) y = Slice(z, zero, n)"
    often = build(f"(float[n,4] x) => (float[n,4] y) {{ {body} }}", w=(4, 4), times=[100, 1], zero=[0])
    row = at_one_then_audited_at_eight(tmp_path, once, often)
    assert (row.status, row.totals.macs) == ("over_budget", 8 * 100 * 16)
    assert "macs rose by 9900.0%, from 16 (16) to 1.60 k (1,600)." in [x.message for x in row.failures]


def test_other_sizes_alone_are_no_regression(tmp_path):
    model = one("MatMul(x, w)", ("n", 4), w=(4, 5))
    row = at_one_then_audited_at_eight(tmp_path, model, model)
    assert (row.passed, [finding.code for finding in row.findings]) == (True, ["other_sizes"])


def test_a_model_that_no_longer_takes_the_baselines_sizes_is_not_compared(tmp_path):
    text = "(float[n,4] x) => (float[] y) { y = Reshape(x, s) }"
    row = at_one_then_audited_at_eight(tmp_path, build(text, s=[-1, 4]), build(text, s=[-1, 8]))
    assert (row.status, row.failed_on) == ("failed", ("not_compared",))
