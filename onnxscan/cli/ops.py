"""onnxscan ops"""

from pathlib import Path

import click

from onnxscan.cli import options
from onnxscan.errors import UsageError


@click.command("ops")
@click.argument("words", nargs=-1)
@options.output("table", "json", "csv", "markdown")
def command(words: tuple[str, ...], form: str | None, output: Path | None) -> None:
    """List every operator and how it is counted, or those whose name holds one of WORDS."""
    from onnxscan.ops.entry import OPERATORS
    from onnxscan.render.operators import render_operators

    destination = options.Destination(form, output)
    formulas = {
        key: entry.cost.formula
        for key, entry in OPERATORS.items()
        if entry.cost and (not words or any(word.lower() in key.lower() for word in words))
    }
    if not formulas:
        raise UsageError(f"no operator's name holds {' or '.join(words)}. `onnxscan ops` lists them all")
    destination.write(render_operators(formulas, destination.form, destination.width))
