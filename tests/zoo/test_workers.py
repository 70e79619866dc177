"""Workers are forked, so they run whatever a test has put in place of `opened`."""

import os
import signal
import subprocess
import sys
import time

import distributed
import numpy as np
import psutil
import pytest

import onnxscan
from onnxscan.commands.audit import job
from onnxscan.support import version
from tests.support import one, save

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="workers are forked on Linux only")


@pytest.fixture
def zoo(tmp_path):
    (tmp_path / "zoo").mkdir()
    for index in range(6):
        model = one("MatMul(x, w)", ("n", 300), w=(300, index + 1))
        save(model, tmp_path / "zoo", f"{index}.onnx", save_as_external_data=True, location=f"{index}.bin")
    return tmp_path / "zoo"


@pytest.fixture
def opened(tmp_path, monkeypatch):
    """Takes what to do on opening each model, and gives the models that were opened since it was last called."""
    log, real, actions = tmp_path / "opened", job.opened, {}

    def open_model(path):
        with log.open("a") as file:
            file.write(f"{path.stem} {os.getpid()}\n")
        actions.get(path.stem, lambda: None)()
        return real(path)

    def since(**new_actions):
        actions.clear()
        actions.update({name.removeprefix("m"): action for name, action in new_actions.items()})
        lines = log.read_text().splitlines() if log.exists() else []
        log.unlink(missing_ok=True)
        return {stem: int(pid) for stem, pid in sorted(map(str.split, lines))}

    monkeypatch.setattr(job, "opened", open_model)
    return since


def test_a_killed_a_hung_and_a_faulty_worker_cost_one_row_each(zoo, opened):
    opened(m1=lambda: os.kill(os.getpid(), signal.SIGKILL), m2=lambda: time.sleep(600), m4=lambda: 1 / 0)
    rows = list(onnxscan.audit(zoo, jobs=2, timeout=3))
    assert [row.totals and row.totals.macs for row in rows] == [300, None, None, 1200, None, 1800]
    assert ("killed" in rows[1].error, "timed out" in rows[2].error, "ZeroDivisionError" in rows[4].error) == (
        True,
    ) * 3
    opened()
    assert {row.status for row in onnxscan.audit(zoo)} == {"ok"}
    assert list(opened()) == ["1", "2", "4"]


def test_only_what_changed_is_scanned_again(zoo, opened, monkeypatch):
    first = list(onnxscan.audit(zoo, jobs=2))
    assert len(set(opened().values())) <= 2
    assert (list(onnxscan.audit(zoo)), opened()) == (first, {})
    save(one("Relu(x)", (1,)), zoo, "0.onnx")
    (zoo / "3.bin").unlink()
    assert [finding.code for row in onnxscan.audit(zoo) for finding in row.findings] == ["weights_missing"]
    assert list(opened()) == ["0", "3"]
    assert len(list(onnxscan.audit(zoo, dims={"n": 2}))) == len(opened()) == 6
    monkeypatch.setattr(version, "__version__", "next")
    assert len(list(onnxscan.audit(zoo))) == len(opened()) == 6


STUCK_AT_3 = """
import signal, sys, time
from onnxscan.cli import run
from onnxscan.commands.audit import job
signal.signal(signal.SIGINT, signal.default_int_handler)
real = job.opened
job.opened = lambda path: time.sleep(600) if path.stem == "3" else real(path)
run()
"""


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_audit_resumes(zoo, opened, tmp_path, sent):
    cache = tmp_path / "cache"
    command = [sys.executable, "-c", STUCK_AT_3, "audit", zoo, "--cache", cache, "--jobs", "2"]
    with subprocess.Popen(command, env={**os.environ, "TMPDIR": str(tmp_path)}) as process:
        while len(list(cache.glob("*.json"))) < 5:
            assert process.poll() is None
            time.sleep(0.05)
        workers = psutil.Process(process.pid).children()
        process.send_signal(sent)
    alive = psutil.wait_procs(workers, timeout=3)[1]
    assert [worker for worker in alive if worker.status() != psutil.STATUS_ZOMBIE] == []
    assert [row.totals.macs for row in onnxscan.audit(zoo, cache=cache)] == [300, 600, 900, 1200, 1500, 1800]
    assert list(opened()) == ["3"]


def test_measurements_take_turns(zoo, opened):
    rows = list(onnxscan.audit([zoo / "0.onnx", zoo / "1.onnx"], measure=True, device="cpu", jobs=2))
    assert all(row.measured.peak_bytes for row in rows)
    assert len(set(opened().values())) == 1


def test_dask_gives_the_same_rows(zoo):
    (zoo / "broken.onnx").touch()
    options = {"sparsity": True, "cache": False}
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        remote = list(onnxscan.audit(zoo, scheduler=cluster.scheduler_address, **options))
        hurried = list(onnxscan.audit(zoo / "0.onnx", scheduler=cluster.scheduler_address, measure=True, timeout=0.05))
    assert remote == list(onnxscan.audit(zoo, **options))
    assert [row.status for row in remote] == ["ok"] * 6 + ["failed"]
    assert "no answer within" in hurried[0].error


def test_a_kept_error_is_not_used_once_the_other_model_or_its_weights_have_changed(tmp_path):
    def save_original(factor):
        (tmp_path / "original.bin").unlink(missing_ok=True)
        model = one("MatMul(x, w)", (2, 32), w=np.full((32, 32), factor, np.float32))
        return save(model, tmp_path, "original.onnx", save_as_external_data=True, location="original.bin")

    def error_against(original):
        return next(onnxscan.audit(variant, against=original)).output_error

    variant = save(one("MatMul(x, w)", (2, 32), w=np.full((32, 32), 3, np.float32)), tmp_path)
    halved = save(one("MatMul(x, w)", (2, 32), w=np.full((32, 32), 1.5, np.float32)), tmp_path, "halved.onnx")
    assert (error_against(save_original(3)), error_against(halved)) == (0, pytest.approx(1))
    (tmp_path / "original.bin").write_bytes(np.ones((32, 32), np.float32).tobytes())
    assert error_against(tmp_path / "original.onnx") == pytest.approx(2)


def test_a_time_is_never_taken_from_the_cache(zoo, opened):
    for _ in range(2):
        assert next(onnxscan.audit(zoo / "0.onnx", measure=True, device="cpu")).measured.latency_ms > 0
        assert list(opened()) == ["0"]


def test_a_kept_row_is_not_used_once_a_config_file_or_a_sample_has_changed(tmp_path):
    path = save(one("Relu(x)", (1, 3, "height", "width")), tmp_path)

    def height(**options):
        return next(onnxscan.audit(path, device="cpu", **options)).inputs[0].shape[2]

    assert height() == 224
    for side in (32, 64):
        (tmp_path / "config.json").write_text(f'{{"image_size": {side}}}')
        np.savez(tmp_path / "sample.npz", x=np.ones((1, 3, side + 1, 8), np.float32))
        assert (height(), height(sample=tmp_path / "sample.npz")) == (side, side + 1)
