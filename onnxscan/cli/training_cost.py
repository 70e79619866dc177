"""onnxscan training-cost"""

from typing import Any

import click

import onnxscan
from onnxscan.cli import options
from onnxscan.cli.runner import Answer, runs
from onnxscan.render.training import formats_for


@click.command("training-cost")
@click.argument("checkpoints", nargs=-1, required=True, metavar="CKPT.onnx:SAMPLES...")
@options.sizes()
@options.convention()
@click.option(
    "--backward-factor",
    type=click.FloatRange(0, 1000),
    default=2.0,
    metavar="X",
    help="The cost of a backward pass, in forward passes. The default is 2.",
)
@click.option(
    "--batch", type=click.IntRange(min=1), metavar="N", help="Samples in a pass, if not the input's batch axis."
)
@click.option("--max-depth", type=click.IntRange(min=0), default=1, metavar="N", help="The depth of the module table.")
@runs()
def command(max_depth: int, **chosen: Any) -> Answer:
    """Sum the FLOPs of training, with each checkpoint standing for so many samples."""
    return Answer(onnxscan.training_cost(**chosen), formats_for(max_depth))
