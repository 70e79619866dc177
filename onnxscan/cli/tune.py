"""onnxscan tune"""

from typing import Any

import click

import onnxscan
from onnxscan.cli import options
from onnxscan.cli.runner import Answer, runs
from onnxscan.render.tuning import FORMATS


@click.command("tune")
@click.argument("model", type=options.FILE)
@options.sizes()
@click.option("--sample", type=options.FILE, metavar="FILE.npz", help="Use these inputs, not seeded ones.")
@click.option(
    "--goal",
    type=click.Choice(["memory", "speed"], case_sensitive=False),
    default="memory",
    help="What to recommend a setting for.",
)
@options.device()
@options.provider_options()
@runs()
def command(**chosen: Any) -> Answer:
    """Find session settings that save memory or time.

    It measures MODEL under each, and prints the Python for the best.
    """
    return Answer(onnxscan.tune(**chosen), FORMATS)
