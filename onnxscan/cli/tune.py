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
@click.option(
    "--goal",
    type=click.Choice(["memory", "speed"], case_sensitive=False),
    default="memory",
    help="What to recommend a setting for.",
)
@options.device()
@options.provider_options()
@options.output("table", "json", "csv", "markdown")
def command(model: Path, sample: Path | None, form: str | None, output: Path | None, **chosen: Any) -> None:
    """Find session settings that save memory or time.

    It measures MODEL under each, and prints the Python for the best.
    """
    from onnxscan.render.tuning import render_tuning
    from onnxscan.runtime.device import Device
    from onnxscan.sizing.choose import Request
    from onnxscan.tools.tune.tune import tune

    destination = options.Destination(form, output, [model, sample])
    request = Request(chosen["inputs"], chosen["dims"], chosen["values"])
    device = Device(chosen["device"], chosen["provider_options"], chosen["timeout"], chosen["threads"])
    try:
        tuning = tune(model.expanduser(), request, sample, device, chosen["goal"])
    except RunError as error:
        click.echo(safe(f"Error: {error}"), err=True)
        raise click.exceptions.Exit(1) from None
    destination.write(render_tuning(tuning, destination.form, destination.width))
