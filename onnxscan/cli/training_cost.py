"""onnxscan training-cost"""

from fractions import Fraction
from pathlib import Path
from typing import Any

import click

from onnxscan.cli import options
from onnxscan.errors import UsageError
from onnxscan.support.notation import parse_count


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
@options.output("table", "json", "csv", "markdown")
def command(
    checkpoints: tuple[str, ...],
    backward_factor: float,
    max_depth: int,
    form: str | None,
    output: Path | None,
    **chosen: Any,
) -> None:
    """Sum the FLOPs of training, with each checkpoint standing for so many samples."""
    from onnxscan.render.training import render_training
    from onnxscan.tools.training import training_cost

    if not backward_factor >= 0:
        raise UsageError("--backward-factor must be a number from 0 up")
    schedule = list(map(_stage, checkpoints))
    destination = options.Destination(form, output, [path for path, _ in schedule])
    result = training_cost(schedule, backward_factor=Fraction(str(backward_factor)), **chosen)
    destination.write(render_training(result, destination.form, max_depth, destination.width))


def _stage(text: str) -> tuple[Path, int]:
    path, _, samples = text.rpartition(":")
    if not path:
        raise UsageError(f"{text} has no number of samples. Write it as {text}:1.28M")
    return Path(path), parse_count(samples, f"the samples of {path}")
