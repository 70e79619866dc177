"""onnxscan calibrate"""

from pathlib import Path

import click

from onnxscan.cli import options
from onnxscan.errors import RunError, UsageError
from onnxscan.render.text import safe


@click.command("calibrate")
@options.device("Stop a kernel that takes longer.")
@options.output(
    "table", "json", "csv", "markdown", about="Write the target to this .toml file, or the table to another."
)
def command(device: str, timeout: float | None, threads: int | None, form: str | None, output: Path | None) -> None:
    """Time small kernels on this CPU or GPU, and write a target file from which times are predicted.

    The result is also stored, as the target `cpu` or `cuda`, unless both -o and --threads are given.
    """
    from onnxscan.render.targets import render_calibration
    from onnxscan.runtime.device import Device
    from onnxscan.support.files import write_atomically
    from onnxscan.targets.files import as_dict, as_toml
    from onnxscan.targets.find import store, writable_folder
    from onnxscan.tools.calibrate.calibrate import calibrate

    file = options.Destination("toml", output).path if output and output.suffix.lower() in (".toml", "") else None
    destination = options.Destination(form, None if file else output)
    if not file:
        try:
            writable_folder()
        except UsageError as error:
            raise UsageError(f"{error}. Write the calibration elsewhere with -o FILE.toml") from None
    try:
        target, notes = calibrate(Device(device, timeout=timeout, threads=threads))
    except RunError as error:
        click.echo(safe(f"Error: {error}"), err=True)
        raise click.exceptions.Exit(1) from None
    if file:
        write_atomically(file, as_toml(target))
        notes.append(f"Written to {file}. Predict for this machine anywhere with --target {file}")
    if not (file and threads):
        try:
            notes.append(f"Stored as {store(target)}, which --target {target.name} now uses.")
        except UsageError as error:
            if not file:
                raise
            notes.append(f"It could not also be stored for --target {target.name}: {error}.")
    destination.write(render_calibration(as_dict(target), notes, destination.form, destination.width))
