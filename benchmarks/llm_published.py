"""Predicted beside published tokens/s: llm_published.py FOLDER

The folder holds Phi-3-mini-4k from onnxruntime-genai's builder, for CUDA in float16. It needs no weights.
"""

import csv
import statistics
import sys

from timing import PUBLISHED, print_row

import onnxscan

GENERATE = 256

if __name__ == "__main__":
    folder, target = sys.argv[1], "a100-80gb-sxm"
    longest = onnxscan.llm(folder).max_context - GENERATE
    errors, inside, beaten = [], 0, 0
    print_row("Batch", "Prompt", "Published", "Predicted", "Error", "At the floor")
    for row in csv.DictReader((PUBLISHED / "phi3_token_rates.csv").read_text("utf-8").splitlines()):
        batch, prompt, real = int(row["batch"]), min(int(row["prompt"]), longest), float(row["tokens_per_s"])
        predicted = onnxscan.llm(folder, prompt, GENERATE, batch, target=target).predicted
        fastest = 1000 * batch / predicted.step_floor_ms
        errors.append(predicted.tokens_per_s / real - 1)
        inside += predicted.tokens_per_s_range[0] <= real <= predicted.tokens_per_s_range[1]
        beaten += real > fastest
        print_row(batch, prompt, f"{real:.0f}", f"{predicted.tokens_per_s:.0f}", f"{errors[-1]:+.0%}", f"{fastest:.0f}")
    median = statistics.median(map(abs, errors))
    print(f"Median error {median:.1%}. Of {len(errors)}, {inside} are inside the range, and {beaten} beat the floor.")
