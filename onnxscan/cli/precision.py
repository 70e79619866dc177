"""onnxscan precision"""

from pathlib import Path
from typing import Any

import click

from onnxscan.cli import options
from onnxscan.errors import RunError
from onnxscan.render.text import safe


@click.command("precision")
@click.argument("model", type=options.FILE)
@options.sizes()
@click.option("--dtype", default="float16", metavar="float16|bfloat16|int8", help="The default is float16.")
@click.option("--sample", type=options.FILE, multiple=True, metavar="FILE.npz", help="Real inputs. Repeat it for more.")
@click.option("--tolerance", default="1%", metavar="1%", help="The largest relative error that is safe.")
@click.option("--write", type=options.FILE, metavar="OUT.onnx", help="Save the converted model, if it is safe.")
@click.option("--target", metavar="NAME|FILE.toml", help="Predict time and memory before and after on this device.")
@options.seed()
@click.option("--timeout", type=options.SECONDS, metavar="SECONDS", help="Stop a run, and the search, after this long.")
@options.threads()
@options.output("table", "json", "csv", "markdown")
def command(model: Path, form: str | None, output: Path | None, **chosen: Any) -> None:
    """Tell whether MODEL survives float16 or int8.

    It names where the harm starts, and the nodes to keep in float32. Exit 1 if the model is not safe, unless --write
    has made one that is.
    """
    from onnxscan.render.precision import render_precision, verdict
    from onnxscan.tools.precision.precision import precision

    destination = options.Destination(form, output, [model, *chosen["sample"], options.target_file(chosen["target"])])
    try:
        result = precision(model, **chosen)
    except RunError as error:
        click.echo(safe(f"Error: {error}"), err=True)
        raise click.exceptions.Exit(1) from None
    destination.write(render_precision(result, destination.form, destination.width))
    if destination.path or destination.form == "csv":
        click.echo(verdict(result), err=True)
    if not (result.written if chosen["write"] else result.safe):
        raise click.exceptions.Exit(1)
