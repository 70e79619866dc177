"""onnxscan llm"""

from typing import Any

import click

import onnxscan
from onnxscan.cli import options
from onnxscan.cli.runner import Answer, failed_run, runs
from onnxscan.render.llm import FORMATS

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
@runs()
def command(**chosen: Any) -> Answer:
    """Show what a request to a language model costs."""
    result = onnxscan.llm(**chosen)
    return Answer(result, FORMATS, failed_run(result.diagnostics))
