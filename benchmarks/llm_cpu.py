"""`onnxscan llm` on the CPU, beside onnxruntime-genai's own loop: llm_cpu.py PYTHON_WITH_GENAI FOLDER...

Each round calibrates, and then runs both loops on every model. The middle figure of the rounds counts.
"""

import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from timing import print_row

import onnxscan
from onnxscan.commands.calibrate.calibrate import calibrated
from onnxscan.runtime.device import Device
from onnxscan.stored.target_files import as_toml

PROMPTS, GENERATE, ROUNDS = (128, 1024), 128, 5

GENAI = """
import json, os, sys, time, numpy, onnxruntime_genai as genai
config = genai.Config(sys.argv[1])
# By itself it takes half of the cores, where onnxruntime takes all.
config.overlay(json.dumps({"model": {"decoder": {"session_options": {"intra_op_num_threads": os.cpu_count()}}}}))
model = genai.Model(config)
for prompt, generate in ((4, 5), map(int, sys.argv[2:])):
    options = genai.GeneratorParams(model)
    options.set_search_options(max_length=prompt + generate, min_length=prompt + generate, do_sample=False)
    generator = genai.Generator(model, options)
    generator.append_tokens(numpy.random.default_rng(0).integers(10, 1000, prompt))
    generator.generate_next_token()
    start = time.perf_counter()
    for _ in range(generate - 1):
        generator.generate_next_token()
print((generate - 1) / (time.perf_counter() - start))
"""


def figures(python: str, folder: str, prompt: int, target: Path) -> list[float]:
    """The three speeds, and the two peaks in MiB."""
    theirs = float(subprocess.check_output([python, "-c", GENAI, folder, str(prompt), str(GENERATE)]))
    ours = onnxscan.llm(folder, prompt, GENERATE, measure=True, device="cpu", target=target)
    peaks = [each.peak_bytes / 2**20 for each in (ours.measured, ours.predicted)]
    return [theirs, ours.measured.tokens_per_s, ours.predicted.tokens_per_s, *peaks]


if __name__ == "__main__":
    python, *folders = sys.argv[1:]
    rounds = defaultdict(list)
    with tempfile.TemporaryDirectory() as temporary:
        target = Path(temporary, "cpu.toml")
        for _ in range(ROUNDS):
            target.write_text(as_toml(calibrated(Device("cpu"))[0]), "utf-8")
            for folder in folders:
                for prompt in PROMPTS:
                    rounds[Path(folder).name, prompt].append(figures(python, folder, prompt, target))
    print_row("Model", "Prompt", "genai", "Measured", "Predicted", "Measured MiB", "Predicted", "Errors of the rounds")
    for case, own in rounds.items():
        middles = (f"{statistics.median(column):.1f}" for column in zip(*own, strict=True))
        print_row(*case, *middles, ", ".join(f"{predicted / theirs - 1:+.0%}" for theirs, _, predicted, *_ in own))
