"""`onnxscan llm` on the CPU, beside onnxruntime-genai's own loop: llm_cpu.py PYTHON_WITH_GENAI FOLDER...

Run `onnxscan calibrate` first. The two loops take turns, and the middle figure of the rounds counts.
"""

import statistics
import subprocess
import sys
from pathlib import Path

from timing import print_row

import onnxscan

PROMPTS, GENERATE, ROUNDS = (128, 1024), 128, 3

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

if __name__ == "__main__":
    python, *folders = sys.argv[1:]
    print_row("Model", "Prompt", "genai", "Measured", "Predicted", "Measured MiB", "Predicted")
    for folder in folders:
        for prompt in PROMPTS:
            theirs, ours = [], []
            for _ in range(ROUNDS):
                theirs.append(float(subprocess.check_output([python, "-c", GENAI, folder, str(prompt), str(GENERATE)])))
                ours.append(onnxscan.llm(folder, prompt, GENERATE, measure=True, device="cpu").measured)
            predicted = onnxscan.llm(folder, prompt, GENERATE, target="cpu").predicted
            speeds = statistics.median(theirs), statistics.median(x.tokens_per_s for x in ours), predicted.tokens_per_s
            peaks = (f"{each.peak_bytes / 2**20:.0f}" for each in (ours[0], predicted))
            print_row(Path(folder).name, prompt, *(f"{speed:.1f}" for speed in speeds), *peaks)
