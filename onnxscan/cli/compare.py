"""onnxscan compare"""

from typing import Any

import click

import onnxscan
from onnxscan.cli import options
from onnxscan.cli.runner import Answer, runs
from onnxscan.render.comparison import FORMATS


@click.command("compare")
@click.argument("a", type=options.FILE)
@click.argument("b", type=options.FILE, required=False)
@options.sizes()
@click.option("--sample", type=options.FILE, metavar="FILE.npz", help="Use these inputs, not seeded ones.")
@options.seed()
@click.option("--atol", type=float, help="The default for float32 is 1e-4 of the scale of B's values.")
@click.option("--rtol", type=float, help="The default for float32 is 1e-4.")
@click.option("--devices", metavar="cpu,cuda", help="Where A and B run. The default is the CPU.")
@options.limits()
@runs()
def command(**chosen: Any) -> Answer:
    """Tell whether the model A gives the outputs of B, and where they part.

    B is another model, or an .npz file of inputs and outputs. Leave it out to compare A on two --devices.
    """
    return Answer(onnxscan.compare(**chosen), FORMATS)
