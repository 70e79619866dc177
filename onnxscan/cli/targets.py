"""onnxscan targets"""

import click

import onnxscan
from onnxscan.cli.runner import Answer, runs, tell
from onnxscan.render.targets import LIST


@click.command("targets")
@runs()
def command() -> Answer:
    """List the devices that --target knows by name."""
    result = onnxscan.targets()
    for note in result.notes:
        tell(note)
    return Answer(result, LIST)
