"""onnxscan fit"""

from typing import Any

import click

import onnxscan
from onnxscan.cli import options
from onnxscan.cli.runner import Answer, failed_run, runs
from onnxscan.render.fit import FORMATS, answer


@click.command("fit")
@click.argument("model", type=options.FILE)
@click.option("--vary", multiple=True, metavar="DIM[,DIM...]", help="What grows. Several get one size.")
@options.volume()
@options.sizes()
@options.target("The device to fit. The default is cpu.")
@click.option("--memory", metavar="8GB", help="The limit, in place of the target's memory.")
@click.option("--latency", metavar="20ms", help="Also a limit on the time of one run.")
@click.option("--verify", is_flag=True, help="Then measure the model at that size.")
@options.limits("Stop a measurement that takes longer.")
@runs()
def command(vary: tuple[str, ...], **chosen: Any) -> Answer:
    """Find the largest batch, patch or length at which MODEL fits. Exit 1 if none does."""
    result = onnxscan.fit(vary=",".join(vary) or None, **chosen)
    failure = failed_run(result.diagnostics)
    if result.dims is None:
        failure = answer(result)
    elif result.verified is False and not failure:
        failure = "Error: The measurement is over the limit."
    return Answer(result, FORMATS, failure)
