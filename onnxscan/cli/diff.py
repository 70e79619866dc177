"""onnxscan diff"""

from typing import Any

import click

import onnxscan
from onnxscan.cli import options
from onnxscan.cli.runner import Answer, runs
from onnxscan.render.diff import FORMATS


@click.command("diff")
@click.argument("a", type=options.FILE)
@click.argument("b", type=options.FILE)
@options.sizes()
@click.option("--sparsity", is_flag=True, help="Also compare the sparse totals.")
@options.target()
@click.option("--max-depth", type=click.IntRange(min=1), metavar="N", help="Fold modules below this depth.")
@runs()
def command(**chosen: Any) -> Answer:
    """Show what changed in cost from A to B. Each is a model, a saved report, or a saved audit with its row."""
    return Answer(onnxscan.diff(**chosen), FORMATS)
