"""What an audit holds a model to: a target, the budgets on predictions, and a baseline at other sizes."""

import pytest

import onnxscan
from tests.predict.made_up import ONLY_LAUNCHES, target_file
from tests.support import cli, one, save

NEGATION = one("Neg(x)", (64, 262144))
"""With 100 MB of overhead and 64 MiB each for the input and the output, it takes 0.2342 GB."""


def findings(path, **options):
    [row] = onnxscan.audit(path, **options)
    return [finding.code for finding in row.findings]


@pytest.mark.parametrize(("memory_gb", "expected"), [(0.234, ["does_not_fit"]), (0.235, []), (1, [])])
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


@pytest.mark.parametrize(("columns", "risen"), [(5, []), (6, ["params", "weight_bytes"])])
def test_at_other_sizes_only_the_weights_are_held_to_the_baseline(tmp_path, columns, risen):
    path = save(one("MatMul(x, w)", ("n", 4), w=(4, 5)), tmp_path)
    cli("audit", path, "--dim", "n=1", "-o", tmp_path / "old.json")
    save(one("MatMul(x, w)", ("n", 4), w=(4, columns)), tmp_path)
    [row] = onnxscan.audit(path, dims={"n": 8}, baseline=tmp_path / "old.json")
    assert row.findings[0].code == "other_sizes"
    assert [finding.message.split()[0] for finding in row.findings if finding.code == "regression"] == risen
