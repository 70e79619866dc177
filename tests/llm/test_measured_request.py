"""How a request is repeated, and what is made of its times."""

from dataclasses import replace

import pytest

import onnxscan
from onnxscan.commands.llm.measure import _summary
from onnxscan.render.llm import GENERATION_FORMATS
from onnxscan.runtime.provider import Context
from onnxscan.runtime.worker import generate
from tests.llm.decoders import configure, genai_folder


@pytest.mark.parametrize(
    ("seconds", "timeout", "runs"),
    [(0.01, None, 20), (0.25, None, 8), (5, None, 3), (18, None, 2), (100, None, 1), (5, 30, 2)],
)
def test_a_request_is_repeated_as_time_allows(seconds, timeout, runs):
    assert len(generate._repeated(lambda: (seconds / 2, seconds / 2), timeout)) == runs


def test_the_warm_up_is_the_whole_request_and_is_not_timed(tmp_path, monkeypatch):
    passes, decode = [], generate._GenerationLoop.decode

    def noting(loop, stage, at):
        passes.append((at.past, at.new))
        decode(loop, stage, at)

    def in_this_process(runner, task, job):
        return generate.generate(job, Context(runner.provider))

    monkeypatch.setattr(generate._GenerationLoop, "decode", noting)
    monkeypatch.setattr("onnxscan.runtime.runner.Runner.run", in_this_process)
    folder = configure(genai_folder(tmp_path), {"search.chunk_size": 8})
    runs = onnxscan.llm(folder, 19, 3, measure=True, device="cpu").measured.runs
    assert passes == [(0, 8), (8, 8), (16, 3), (19, 1), (20, 1)] * (1 + runs)
    assert runs >= 3


def summary(first, steps):
    return _summary({"first": first, "steps": steps, "runtime": "", "method": "", "peak": 1}, "cpu", tokens=100)


def test_the_medians_and_their_spread(tmp_path):
    measured = summary([0.03, 0.01, 0.08], [0.5, 1.0, 0.25])
    assert (measured.first_token_ms, measured.first_token_range_ms) == (30, (10, 80))
    assert (measured.tokens_per_s, measured.tokens_per_s_range) == (200, (100, 400))
    assert (measured.request_ms, measured.request_range_ms) == (530, (330, 1010))
    result = replace(onnxscan.llm(genai_folder(tmp_path), 2, 2), measured=measured)
    assert "100 to 400 tokens a second, over 3 requests" in GENERATION_FORMATS.render(result, "table", 200)
    assert result.to_dict()["measured"]["runs"] == 3
    once = summary([0.03], [0.5])
    assert (once.first_token_range_ms, once.tokens_per_s_range, once.request_range_ms) == (None, None, None)
    assert "unknown, as there was time" in GENERATION_FORMATS.render(replace(result, measured=once), "table", 200)
