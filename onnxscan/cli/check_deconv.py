"""onnxscan check-deconv"""

from collections.abc import Callable
from typing import Any

import click

import onnxscan
from onnxscan.cli import options
from onnxscan.cli.runner import Answer, runs
from onnxscan.render.deconv import FORMATS


def _numbers(name: str, help: str) -> Callable[[options.Command], options.Command]:
    return click.option(name, metavar="N[,N...]", help=help)


@click.command("check-deconv")
@click.argument("model", type=options.FILE, required=False)
@options.sizes()
@click.option("--rank", type=click.IntRange(1, 3), help="The number of spatial axes.")
@_numbers("--size", "The input's spatial size.")
@_numbers("--kernel", "The default is 3. Each of these takes one number, or one for each axis.")
@_numbers("--stride", "The default is 1.")
@_numbers("--dilation", "The default is 1.")
@_numbers("--padding", "Also twice as many: those before each axis, then those after.")
@_numbers("--output-padding", "MXNet's adj.")
@_numbers("--target-shape", "ONNX's output_shape.")
@click.option("--auto-pad", type=click.Choice(["SAME_UPPER", "SAME_LOWER", "VALID"], case_sensitive=False))
@_numbers("--channels", "Of the input and of the output.")
@click.option("--groups", type=click.IntRange(min=1), metavar="N")
@click.option("--batch", type=click.IntRange(min=1), metavar="N")
@click.option("--bias/--no-bias", default=None)
@click.option("--dtype", metavar="float16|float32|float64")
@click.option("--sweep", type=click.IntRange(min=1), metavar="N", help="Check so many random cases, in 1-D to 3-D.")
@options.seed()
@click.option("--exported", is_flag=True, help="Also run the layer as PyTorch and MXNet export it.")
@click.option("--require", metavar="NAME,...", multiple=True, help="Fail if these backends refuse or are unavailable.")
@click.option("--mxnet-python", type=options.FILE, metavar="PATH", help="An interpreter that has MXNet.")
@options.limits("For one case in one backend. The default is 300.")
@runs()
def command(**chosen: Any) -> Answer:
    """Check transposed convolutions in PyTorch, MXNet and onnxruntime against a float64 reference.

    The cases are those of MODEL, the one that the options describe, a sweep, or else two classic ones.
    """
    return Answer(onnxscan.check_deconv(**chosen), FORMATS)
