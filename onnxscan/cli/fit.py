"""onnxscan fit"""

from pathlib import Path
from typing import Any

import click

from onnxscan.cli import options
from onnxscan.render.text import safe


@click.command("fit")
@click.argument("model", type=options.FILE)
@click.option("--vary", multiple=True, metavar="DIM[,DIM...]", help="What grows. Several get one size.")
@options.volume()
@options.sizes()
@options.target("The device to fit. The default is cpu.")
@click.option("--memory", metavar="8GB", help="The limit, in place of the target's memory.")
@click.option("--latency", metavar="20ms", help="Also a limit on the time of one run.")
@click.option("--verify", is_flag=True, help="Then measure the model at that size.")
@click.option("--timeout", type=options.SECONDS, metavar="SECONDS", help="Stop a measurement that takes longer.")
@options.threads()
@options.output("table", "json", "csv", "markdown")
def command(model: Path, vary: tuple[str, ...], form: str | None, output: Path | None, **chosen: Any) -> None:
    """Find the largest batch, patch or length at which MODEL fits. Exit 1 if none does."""
    from onnxscan.render.fit import answer, render_fit
    from onnxscan.tools.fit.fit import fit

    destination = options.Destination(form, output, [model, options.target_file(chosen["target"])])
    result = fit(model, ",".join(vary) if vary else None, **chosen)
    destination.write(render_fit(result, destination.form, destination.width))
    failures = [note.message for note in result.diagnostics if note.code == "measure_failed"]
    if result.dims is None and (destination.path or destination.form in ("json", "csv")):
        click.echo(safe(answer(result)), err=True)
    if result.verified is False:
        click.echo(safe(f"Error: {failures[0] if failures else 'The measurement is over the limit.'}"), err=True)
    if result.dims is None or result.verified is False:
        raise click.exceptions.Exit(1)
