"""onnxscan sweep"""

from pathlib import Path
from typing import Any

import click

from onnxscan.cli import options
from onnxscan.render.text import safe


@click.command("sweep")
@click.argument("model", type=options.FILE)
@options.sizes(several=True)
@options.convention()
@options.target()
@click.option("--strict", is_flag=True, help="Exit 1 if a size does not fit, or anything is uncounted.")
@options.output("table", "json", "csv", "markdown", "html")
def command(model: Path, strict: bool, form: str | None, output: Path | None, **chosen: Any) -> None:
    """Show what MODEL costs at several sizes, which sizes it takes, and exact formulas of its costs."""
    from onnxscan.render.sweep import notes, render_sweep
    from onnxscan.tools.sweep.sweep import sweep

    destination = options.Destination(form, output, [model, options.target_file(chosen["target"])])
    result = sweep(model, **chosen)
    if destination.form == "html":
        from onnxscan.render.html.sweep import sweep_page

        destination.write(sweep_page(result))
    else:
        destination.write(render_sweep(result, destination.form, destination.width))
    for line in notes(result) if destination.form == "csv" else ():  # The other formats hold them.
        click.echo(safe(line), err=True)
    if strict and (bad := [row for row in result.rows if not row.complete]):
        sizes = ", ".join(f"{name}={size}" for name, size in bad[0].dims.items())
        click.echo(safe(f"--strict: {len(bad)} rows do not fit or are uncounted, starting with {sizes}"), err=True)
        raise click.exceptions.Exit(1)
