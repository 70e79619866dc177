"""Run every command of the installed package once, in an empty folder. `tox -e wheel` calls this.

It is no pytest file, since the packages that pytest brings could hide one that onnxscan forgot to ask for.
"""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import onnxscan
from onnxscan.cli import main

CHECKOUT = Path(__file__).resolve().parents[1]
PROGRAM = shutil.which("onnxscan", path=sysconfig.get_path("scripts"))
SMALL = "--input 1x1x8x8x8"

RUNS = [
    f"scan unet.onnx {SMALL} --sparsity --receptive-field --measure --target cpu -o scan.html",
    "sweep unet.onnx --target t4 -o sweep.html",
    "llm decoder.onnx --target t4",
    "training-cost unet.onnx:1000",
    "ops Conv",
    "check unet.onnx --target t4",
    "fit unet.onnx --vary batch --target t4",
    "targets",
    "calibrate --device cpu --threads 1 -o cpu.toml",
    "tune decoder.onnx --device cpu --threads 1",
    f"precision unet.onnx {SMALL} --write half.onnx",
    f"compare unet.onnx half.onnx {SMALL}",
    "fix unet.onnx --opset 13 --write fixed.onnx",
    "check-deconv",
    "audit unet.onnx --no-cache -o baseline.json",
    "audit unet.onnx --no-cache --baseline baseline.json -o audit.html",
    "diff baseline.json unet.onnx",
]

DECODER = """<ir_version: 9, opset_import: ["" : 17]>
decoder (int64[batch,sequence] input_ids, float[batch,1,past_sequence_length,2] "past_key_values.0.key")
     => (float[batch,sequence,2] logits, float[batch,1,total,2] "present.0.key")
     <float[2,2] table = {1, 2, 3, 4}, int64[1] heads = {1}> {
    logits = Gather(table, input_ids)
    key = Unsqueeze(logits, heads)
    "present.0.key" = Concat<axis=2>("past_key_values.0.key", key)
}"""


def failures(folder):
    import onnx

    shutil.copy(CHECKOUT / "models" / "unet3d.ts.onnx", folder / "unet.onnx")
    onnx.save(onnx.parser.parse_model(DECODER), folder / "decoder.onnx")
    environment = {**os.environ, "XDG_CONFIG_HOME": str(folder), "PATH": str(Path(PROGRAM).parent)}
    for run in RUNS:
        done = subprocess.run([PROGRAM, *run.split()], cwd=folder, env=environment, capture_output=True, text=True)
        if done.returncode:
            yield f"onnxscan {run} exits {done.returncode}:\n{done.stdout}{done.stderr}"


if __name__ == "__main__":
    assert not Path(onnxscan.__file__).is_relative_to(CHECKOUT / "onnxscan"), "this is the checkout, not the wheel"
    assert {run.split()[0] for run in RUNS} == set(main.list_commands(None)), "a command is not run"
    with tempfile.TemporaryDirectory() as name:
        failed = list(failures(Path(name)))
    print(*failed, f"wheel: {len(RUNS) - len(failed)} passed, {len(failed)} failed", sep="\n")
    sys.exit(bool(failed))
