"""What fails an audit with no further option, the ways out, and where the verdict is shown."""

import csv
import json

import pytest

import onnxscan
from onnxscan.findings.codes import CODES, Topic
from tests.check.fixes import CASES
from tests.support import MODELS, cli, one, save
from tests.zoo.broken import CAUSES, DENORMAL, dense, zoo_with

_FAIL_ONLY_WHEN_ASKED = "denormal_weights", "unused_initializers"


def audited(*arguments):
    result = cli(*arguments, "--format", "json")
    document = json.loads(result.stdout)
    assert result.exit_code == (0 if document["passed"] else 1)
    return document["passed"], {row["path"]: row for row in document["models"]}


@pytest.mark.parametrize("cause", CAUSES)
def test_a_broken_model_fails_the_audit_and_its_row_says_why(tmp_path, cause):
    code, arguments = zoo_with(cause, tmp_path)
    passed, rows = audited(*arguments)
    assert (passed, rows["bad.onnx"]["failed_on"], rows["bad.onnx"]["passed"]) == (False, [code], False)
    assert (rows["good.onnx"]["status"], rows["good.onnx"]["passed"], rows["good.onnx"]["findings"]) == ("ok", True, [])
    if code in ("over_budget", "regression"):
        assert rows["bad.onnx"]["status"] == "over_budget"
    elif code not in _FAIL_ONLY_WHEN_ASKED:
        assert rows["bad.onnx"]["status"] == "failed"
        assert rows["bad.onnx"]["error"] == rows["bad.onnx"]["findings"][0]["message"]
    assert (rows["bad.onnx"]["totals"] is None) == (code in ("scan_failed", "missing_model"))


@pytest.mark.parametrize("cause", [cause for cause in CAUSES if cause != "a note that is named"])
def test_an_ignored_finding_is_listed_and_does_not_fail(tmp_path, cause):
    code, arguments = zoo_with(cause, tmp_path)
    passed, rows = audited(*arguments, "--ignore", code)
    assert passed is True
    assert code in [finding["code"] for finding in rows["bad.onnx"]["findings"]]


@pytest.mark.parametrize("cause", CAUSES)
@pytest.mark.parametrize("form", ["table", "markdown"])
def test_the_verdict_and_each_cause_come_before_the_table(tmp_path, cause, form):
    code, arguments = zoo_with(cause, tmp_path)
    verdict, causes, *_ = cli(*arguments, "--format", form).stdout.replace("\\", "").split("\n\n")
    assert verdict == "Failed: 1 of 2 models."
    assert f"[{code}] bad.onnx: " in causes


def test_no_cause_is_folded_away_however_many_there_are(tmp_path):
    for number in range(9):
        save(one("MatMul(x, w)", (2, 3), w=(4, 5)), tmp_path, f"{number}.onnx")
    causes = cli("audit", tmp_path, "--no-run").stdout.split("\n\n")[1].splitlines()
    assert [line.split(":")[0] for line in causes] == [f"[does_not_load] {number}.onnx" for number in range(9)]


def test_a_pass_is_said_first_with_what_was_ignored(tmp_path):
    code, arguments = zoo_with("a NaN", tmp_path)
    assert cli("audit", tmp_path / "good.onnx").stdout.startswith("Passed: 1 model.\n")
    assert cli(*arguments, "--ignore", code).stdout.startswith("Passed: 2 models, with nan_weights ignored.\n")


def test_a_regression_is_not_called_over_budget(tmp_path):
    _, arguments = zoo_with("twice the work", tmp_path)
    for form in ("table", "markdown"):
        printed = cli(*arguments, "--format", form).stdout.lower()
        assert "regressed" in printed and "over budget" not in printed


def test_csv_has_the_verdict_of_each_row_and_the_gravest_cause_goes_to_stderr(tmp_path):
    result = cli(*zoo_with("a warning, strictly", tmp_path)[1], "--format", "csv")
    assert [row["passed"] for row in csv.DictReader(result.stdout.splitlines())] == ["false", "true"]
    assert "bad.onnx: denormal_weights" in result.stderr


def test_a_table_of_a_budget_file_ignores_a_code_for_its_own_models_only(tmp_path):
    code, arguments = zoo_with("a NaN", tmp_path)
    (tmp_path / "worse.onnx").write_bytes((tmp_path / "bad.onnx").read_bytes())
    (tmp_path / "budgets.toml").write_text(f'[models.bad]\nignore = ["{code}"]')
    _, rows = audited(*arguments, "--config", tmp_path / "budgets.toml")
    assert {path: row["passed"] for path, row in rows.items()} == {
        "bad.onnx": True,
        "good.onnx": True,
        "worse.onnx": False,
    }


def test_a_warning_fails_check_and_only_a_strict_audit(tmp_path):
    path = save(DENORMAL, tmp_path)
    assert (onnxscan.audit(path).passed, onnxscan.audit(path, strict=True).passed) == (True, False)
    assert (onnxscan.check(path).passed, onnxscan.check(path, ignore="denormal_weights").passed) == (False, True)


def test_a_note_fails_only_where_it_is_named(tmp_path):
    path = save(dense(spare=(3,)), tmp_path)
    assert (onnxscan.check(path).passed, onnxscan.audit(path, strict=True).passed) == (True, True)
    assert cli("check", path, "--fail-on", "unused_initializers").exit_code == 1


def test_a_budget_whose_pattern_matches_no_model_fails_a_strict_audit(tmp_path):
    (tmp_path / "budgets.toml").write_text('[models."resent*"]\nmacs = 1')
    result = onnxscan.audit(save(dense(), tmp_path), config=tmp_path / "budgets.toml", strict=True).result
    assert (result.passed, result.failed_on, result.models[0].passed) == (False, ("unused_budget",), True)
    assert cli("audit", tmp_path, "--config", tmp_path / "budgets.toml", "--fail-on", "over_budget").exit_code == 2


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("audit --fail-on interface_changed", "needs a --baseline"),
        ("audit --fail-on missing_model", "needs a --baseline"),
        ("audit --fail-on not_compared", "needs --against or a --baseline"),
        ("audit --fail-on does_not_fit", "needs a --target"),
        ("audit --fail-on over_budget", "needs a --config"),
        ("audit --fail-on run_failed", "needs --run"),
        ("audit --fail-on cpu_fallback", "needs a --target with a GPU"),
        ("audit --fail-on cpu_fallback --target cpu", "needs a --target with a GPU"),
        ("audit --fail-on cpu_fallback --target t4 --engine tensorrt", "an engine that can leave nodes"),
        ("audit --fail-on outputs_differ", "has no such finding"),
        ("audit --max-increase 5%", "needs a --baseline"),
        ("check --fail-on cpu_fallback", "needs a --target with a GPU"),
        ("check --fail-on no_cost_rule", "has no such finding"),
        ("check --fail-on cpu_falback", "Did you mean cpu_fallback?"),
        ("audit --ignore nan_weight", "Did you mean nan_weights?"),
        ("audit --ignore nan_weights --fail-on nan_weights", "both name nan_weights"),
    ],
)
def test_a_gate_that_cannot_fire_exits_2(tmp_path, typed, message):
    result = cli(*typed.split(), save(dense(), tmp_path))
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_a_slowdown_cannot_be_held_to_a_baseline_without_times(tmp_path):
    _, arguments = zoo_with("twice the work", tmp_path)
    result = cli(*arguments, "--max-slowdown", "20%")
    assert result.exit_code == 2
    assert "has no measured time" in result.stderr


@pytest.fixture(scope="module")
def fixtures(tmp_path_factory):
    """Every model that the tests of causes and fallbacks make, and the real exports."""
    folder = tmp_path_factory.mktemp("fixtures")
    for number, cause in enumerate(cause for cause in CAUSES if cause != "a pointer for a model"):
        (folder / str(number)).mkdir()
        zoo_with(cause, folder / str(number))
    for number, case in enumerate(CASES.values()):
        save(case.before, folder, f"fallback{number}.onnx")
    for path in MODELS.glob("*.onnx"):
        (folder / path.name).symlink_to(path)
    return folder


@pytest.mark.parametrize(
    "options",
    [{}, {"target": "t4", "run": False}, {"target": "jetson-orin-nano-8gb", "dtype": "float16", "run": False}],
)
def test_check_and_audit_give_equal_findings(fixtures, options):
    seen = set()
    for row in onnxscan.audit(fixtures, **options):
        on_the_model = tuple(finding for finding in row.findings if CODES[finding.code].topic is Topic.MODEL)
        assert onnxscan.check(fixtures / row.path, **options).findings == on_the_model
        seen.update(finding.code for finding in on_the_model)
    assert seen >= {"does_not_load", "nan_weights", "weights_missing", "does_not_run", "baked_size"}
    assert ("cpu_fallback" in seen) == bool(options)
