"""onnxscan targets"""

from pathlib import Path

import click

from onnxscan.cli import options
from onnxscan.render.text import safe


@click.command("targets")
@options.output("table", "json", "csv", "markdown")
def command(form: str | None, output: Path | None) -> None:
    """List the devices that --target knows by name."""
    from onnxscan.render.targets import render_targets
    from onnxscan.targets.files import as_dict
    from onnxscan.targets.find import all_targets, own_folder

    destination = options.Destination(form, output)
    found, faults = all_targets()
    for fault in faults:
        click.echo(safe(f"Left out: {fault}"), err=True)
    targets = list(map(as_dict, found))
    destination.write(render_targets(targets, str(own_folder()), destination.form, destination.width))
