"""onnxscan compare"""

from pathlib import Path
from typing import Any

import click

from onnxscan.cli import options
from onnxscan.render.text import safe


@click.command("compare")
@click.argument("a", type=options.FILE)
@click.argument("b", type=options.FILE, required=False)
@options.sizes()
@click.option("--sample", type=options.FILE, metavar="FILE.npz", help="Use these inputs, not seeded ones.")
@options.seed()
@click.option("--atol", type=float, help="The default for float32 is 1e-4 of the scale of B's values.")
@click.option("--rtol", type=float, help="The default for float32 is 1e-4.")
@click.option("--devices", metavar="cpu,cuda", help="Where A and B run. The default is the CPU.")
@click.option("--timeout", type=options.SECONDS, metavar="SECONDS", help="Stop a run that takes longer.")
@options.threads()
@options.output("table", "json", "csv", "markdown")
def command(a: Path, b: Path | None, form: str | None, output: Path | None, **chosen: Any) -> None:
    """Tell whether the model A gives the outputs of B, and where they part.

    B is another model, or an .npz file of inputs and outputs. Leave it out to compare A on two --devices.
    """
    from onnxscan.render.comparison import render_comparison
    from onnxscan.tools.compare.run import compare

    destination = options.Destination(form, output, [a, b, chosen["sample"]])
    comparison = compare(a, b, **chosen)
    destination.write(render_comparison(comparison, destination.form, destination.width))
    if comparison.error and (destination.path or destination.form == "csv"):
        click.echo(safe(comparison.error), err=True)
    if not comparison.agree:
        raise click.exceptions.Exit(1)
