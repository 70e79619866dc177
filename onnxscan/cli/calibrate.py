"""onnxscan calibrate"""

from typing import Any

import click

import onnxscan
from onnxscan.cli import options
from onnxscan.cli.runner import Answer, runs
from onnxscan.render.targets import CALIBRATION


@click.command("calibrate")
@options.device("Stop a kernel that takes longer.")
@runs(about="Write the target to this .toml file, or the table to another.", own_extensions=(".toml", ""))
def command(**chosen: Any) -> Answer:
    """Time small kernels on this CPU or GPU, and write a target file from which times are predicted.

    The result is also stored, as the target `cpu` or `cuda`, unless both -o and --threads are given.
    """
    return Answer(onnxscan.calibrate(**chosen), CALIBRATION)
