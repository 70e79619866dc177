"""onnxscan llm"""

from pathlib import Path
from typing import Any

import click

from onnxscan.cli import options
from onnxscan.render.text import safe

_COUNT = click.IntRange(min=1)


@click.command("llm")
@click.argument("model", type=options.FILE, metavar="MODEL_OR_FOLDER")
@click.option("--prompt", type=_COUNT, default=128, show_default=True, metavar="N", help="The tokens of the prompt.")
@click.option("--generate", type=_COUNT, default=128, show_default=True, metavar="N", help="The tokens to generate.")
@click.option("--batch", type=_COUNT, default=1, show_default=True, metavar="N", help="The sequences at a time.")
@options.target()
@click.option("--measure", is_flag=True, help="Run a real generation loop, and add its times and memory.")
@options.device()
@options.provider_options()
@options.output("table", "json", "csv", "markdown")
def command(model: Path, form: str | None, output: Path | None, **chosen: Any) -> None:
    """Show what a request to a language model costs."""
    from onnxscan.render.llm import notes_of, render_llm
    from onnxscan.tools.llm.llm import llm

    inside = list(model.iterdir()) if model.is_dir() else []
    sources = [model, *(path for path in inside if "config" in path.name), options.target_file(chosen["target"])]
    destination = options.Destination(form, output, sources)
    result = llm(model, **chosen)
    destination.write(render_llm(result, destination.form, destination.width))
    if destination.form == "csv":  # It has no place for what the figures rest on.
        for note in notes_of(result):
            click.echo(safe(note), err=True)
    for failure in [note for note in result.diagnostics if note.code == "measure_failed"]:
        click.echo(safe(f"Error: {failure.message}"), err=True)
        raise click.exceptions.Exit(1)
