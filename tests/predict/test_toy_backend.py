"""A back end in one file, with one line of registration. It takes 1 ms a kernel, has none for Erf, and keeps 1,000
bytes beside the weights and the tensors."""

import pytest

import onnxscan
from onnxscan.backends.allocator import Allocator, Footprint
from onnxscan.backends.backend import Backend
from onnxscan.backends.constants import ErrorRange
from onnxscan.backends.kernels.chains import Chain, fuse_chains
from onnxscan.backends.kernels.fused_graph import DeviceKind
from onnxscan.backends.pricing.interface import KernelTime, Pricing
from onnxscan.backends.registry import BACKENDS
from tests.llm.decoders import genai_folder
from tests.support import build, cli, save


class ToyAllocator(Allocator):
    def scenarios(self, use):
        return []

    def footprint(self, use, arenas):
        peak = 1000 + sum(use.weights) + sum(use.inputs) + use.cache + use.activations + use.workspace
        return Footprint(peak, low=peak, high=peak, overhead=1000, arena_slack=0)


class ToyPricing(Pricing):
    def price(self, cost):
        return KernelTime(cost.launches / 1000, "launch")

    def error_range(self, shares):
        return ErrorRange(0.5, 2)


class Toy(Backend):
    device = DeviceKind.GPU

    def accepts(self, op):
        return op.key != "Erf"

    def fuse(self, graph):
        fused = super().fuse(graph)
        fuse_chains(fused, [Chain(None, "MatMul Tanh")])
        return fused

    def workspace(self, kernel, plan):
        return [64]

    def allocator(self, plan):
        return ToyAllocator()

    def pricing(self):
        return ToyPricing()


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setitem(BACKENDS, ("toy", "gpu"), Toy)


MODEL = build("(float[n,10] x) => (float[] y) { a = MatMul(x, w) b = Tanh(a) y = Neg(b) }", w=(10, 5))
FIXED, PER_SAMPLE = 1000 + 64 + 4 * 10 * 5, 4 * (10 + 5 + 5)
"""Bytes. The input, b and y are alive together, and the fusion saves a."""


def test_it_predicts_a_scan(tmp_path):
    predicted = onnxscan.scan(MODEL, dims={"n": 3}, target="t4", engine="toy").predicted
    assert predicted.peak_bytes == FIXED + 3 * PER_SAMPLE
    assert (predicted.latency_ms, predicted.latency_range_ms) == (2, (1, 4))
    assert "t4, times as toy" in cli(save(MODEL, tmp_path), "--target", "t4", "--engine", "toy").stdout


def test_it_answers_fit():
    assert onnxscan.fit(MODEL, "n", target="t4", engine="toy", memory=FIXED + 77 * PER_SAMPLE + 1).dims == {"n": 77}


def test_it_predicts_a_request(tmp_path):
    """Three kernels on the mask, the embedding, the head, and seven in each of the two layers."""
    predicted = onnxscan.llm(genai_folder(tmp_path), prompt=4, generate=3, target="t4", engine="toy").predicted
    assert predicted.first_token_ms == pytest.approx(3 + 2 + 2 * 7)
    assert predicted.request_ms == pytest.approx(3 * 19)
    assert predicted.causes["overhead"] == 1000


@pytest.mark.parametrize("command", ["check", "audit"])
def test_a_node_that_it_leaves_to_the_cpu_fails_the_gate(tmp_path, command):
    falling = build("(float[2] x) => (float[] y) { a = Erf(x) y = Neg(a) }")
    options = "--target", "t4", "--fail-on", "cpu_fallback"
    result = cli(command, save(falling, tmp_path), *options, "--engine", "toy")
    assert result.exit_code == 1
    assert "Toy does not take Erf. 1 node runs on the CPU" in result.stdout
    assert cli(command, save(falling, tmp_path), *options).exit_code == 0
    assert cli(command, save(MODEL, tmp_path), *options, "--engine", "toy").exit_code == 0


def test_an_engine_is_offered_only_for_its_kind_of_target():
    with pytest.raises(onnxscan.UsageError, match="must be onnxruntime or compiled, not 'toy'"):
        onnxscan.scan(MODEL, target="cpu", engine="toy")
