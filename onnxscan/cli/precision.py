"""onnxscan precision"""

from typing import Any

import click

import onnxscan
from onnxscan.cli import options
from onnxscan.cli.runner import Answer, runs
from onnxscan.render.precision import FORMATS


@click.command("precision")
@click.argument("model", type=options.FILE)
@options.sizes()
@click.option("--dtype", default="float16", metavar="float16|bfloat16|int8", help="The default is float16.")
@click.option("--sample", type=options.FILE, multiple=True, metavar="FILE.npz", help="Real inputs. Repeat it for more.")
@click.option("--tolerance", default="1%", metavar="1%", help="The largest relative error that is safe.")
@click.option("--write", type=options.FILE, metavar="OUT.onnx", help="Save the converted model, if it is safe.")
@click.option("--target", metavar="NAME|FILE.toml", help="Predict time and memory before and after on this device.")
@options.seed()
@options.limits("Stop a run, and the search, after this long.")
@runs()
def command(**chosen: Any) -> Answer:
    """Tell whether MODEL survives float16 or int8.

    It names where the harm starts, and the nodes to keep in float32. Exit 1 if the model is not safe, unless --write
    has made one that is.
    """
    return Answer(onnxscan.precision(**chosen), FORMATS)
