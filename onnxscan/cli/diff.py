"""onnxscan diff"""

from pathlib import Path
from typing import Any

import click

from onnxscan.cli import options


@click.command("diff")
@click.argument("a", type=options.FILE)
@click.argument("b", type=options.FILE)
@options.sizes()
@click.option("--sparsity", is_flag=True, help="Also compare the sparse totals.")
@options.target()
@click.option("--max-depth", type=click.IntRange(min=1), metavar="N", help="Fold modules below this depth.")
@options.output("table", "json", "csv", "markdown")
def command(a: Path, b: Path, form: str | None, output: Path | None, **chosen: Any) -> None:
    """Show what changed in cost from A to B. Each is a model, a saved report, or a saved audit with its row."""
    from onnxscan.render.diff import render_diff
    from onnxscan.tools.diff import diff

    destination = options.Destination(form, output, [a, b, options.target_file(chosen["target"])])
    destination.write(render_diff(diff(a, b, **chosen), destination.form, destination.width))
