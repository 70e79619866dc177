"""onnxscan tune"""

from pathlib import Path
from typing import Any

import click

from onnxscan.cli import options
from onnxscan.errors import RunError
from onnxscan.render.text import safe


@click.command("tune")
@click.argument("model", type=options.FILE)
@options.sizes()
@click.option("--sample", type=options.FILE, metavar="FILE.npz", help="Use these inputs, not seeded ones.")
@options.device()
@options.provider_options()
@options.output("table", "json", "csv", "markdown")
def command(model: Path, sample: Path | None, form: str | None, output: Path | None, **chosen: Any) -> None:
    """Measure MODEL under the session settings that change its memory, and print the Python for the best."""
    from onnxscan.render.tuning import render_tuning
    from onnxscan.runtime.device import Device
    from onnxscan.sizing.choose import Request
    from onnxscan.tools.tuning import tune

    destination = options.Destination(form, output, [model, sample])
    request = Request(chosen["inputs"], chosen["dims"], chosen["values"])
    device = Device(chosen["device"], chosen["provider_options"], chosen["timeout"], chosen["threads"])
    try:
        tuning = tune(model.expanduser(), request, sample, device)
    except RunError as error:
        click.echo(safe(f"Error: {error}"), err=True)
        raise click.exceptions.Exit(1) from None
    destination.write(render_tuning(tuning, destination.form, destination.width))
