"""onnxscan check"""

from typing import Any

import click

import onnxscan
from onnxscan.cli import options
from onnxscan.cli.runner import Answer, runs
from onnxscan.render.check import FORMATS


@click.command("check")
@click.argument("model", type=options.FILE)
@options.sizes()
@click.option("--target", metavar="NAME|FILE.toml", help="With a GPU, also find the nodes that fall to the CPU.")
@click.option("--dtype", metavar="float16|bfloat16|float32", help="Place the nodes as if the floats had this type.")
@click.option("--runtime", metavar="1.20", help="The release of onnxruntime. The default is the installed one.")
@click.option("--engine", metavar="NAME", help="The back end that is to run it. The default is onnxruntime.")
@options.gates()
@runs()
def command(**chosen: Any) -> Answer:
    """Tell whether MODEL loads and stays on the GPU.

    It also finds sizes that the export baked in, and harmful weights. Nothing is run. Exit 1 on an error or a warning.
    """
    return Answer(onnxscan.check(**chosen), FORMATS)
