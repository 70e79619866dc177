"""onnxscan check"""

from pathlib import Path
from typing import Any

import click

from onnxscan.cli import options
from onnxscan.render.text import counted, safe


@click.command("check")
@click.argument("model", type=options.FILE)
@options.sizes()
@click.option("--target", metavar="NAME|FILE.toml", help="With a GPU, also find the nodes that fall to the CPU.")
@click.option("--dtype", metavar="float16|bfloat16|float32", help="Place the nodes as if the floats had this type.")
@click.option("--runtime", metavar="1.20", help="The release of onnxruntime. The default is the installed one.")
@options.output("table", "json", "csv", "markdown")
def command(model: Path, form: str | None, output: Path | None, **chosen: Any) -> None:
    """Tell whether MODEL loads and stays on the GPU.

    It also finds sizes that the export baked in, and harmful weights. Nothing is run. Exit 1 if there is a finding.
    """
    from onnxscan.render.check import render_check
    from onnxscan.tools.check import check

    destination = options.Destination(form, output, [model, options.target_file(chosen["target"])])
    result = check(model, **chosen)
    destination.write(render_check(result, destination.form, destination.width))
    if result.findings:
        if destination.path:
            click.echo(safe(f"{counted(len(result.findings), 'finding')}. {result.findings[0].message}"), err=True)
        raise click.exceptions.Exit(1)
