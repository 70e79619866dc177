"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from onnxscan.report.analyses import ANALYSES
from onnxscan.support.notation import parse_dim_lists, parse_dims, parse_inputs, parse_settings, parse_values

Command = TypeVar("Command", bound=Callable[..., Any])

FILE = click.Path(path_type=Path, readable=False)

SECONDS = click.FloatRange(0, 1e6, min_open=True)


def stack(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def apply(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def sizes(several: bool = False) -> Callable[[Command], Command]:
    return stack(
        click.option(
            "-i",
            "--input",
            "inputs",
            metavar="[NAME:]1x3x224x224",
            multiple=True,
            callback=lambda _, __, texts: parse_inputs(texts),
            help="An input's shape. Repeat it for several inputs.",
        ),
        click.option(
            "--dim",
            "dims",
            metavar="NAME[,NAME]=N[,N...]" if several else "NAME[,NAME]=N",
            multiple=True,
            callback=lambda _, __, texts: parse_dim_lists(texts) if several else parse_dims(texts),
            help="The sizes of a dimension, or of several together."
            if several
            else "The size of a symbolic dimension.",
        ),
        click.option(
            "--value",
            "values",
            metavar="NAME=V[,V...]",
            multiple=True,
            callback=lambda _, __, texts: parse_values(texts),
            help="The value of a small input, such as a flag or a sample rate.",
        ),
    )


def target(
    about: str = "Predict memory and time on this device. See `onnxscan targets`.",
) -> Callable[[Command], Command]:
    return stack(
        click.option("--target", metavar="NAME|FILE.toml|cpu", help=about),
        click.option("--dtype", metavar="float16|bfloat16|float32", help="Predict as if the floats had this type."),
        click.option("--engine", metavar="NAME", help="Whose fusions to assume: onnxruntime, tensorrt or compiled."),
        click.option("--host", metavar="cpu|FILE.toml", help="The calibrated CPU for nodes that leave a GPU."),
    )


def analyses() -> Callable[[Command], Command]:
    flagged = [each for each in ANALYSES if each.help]
    return stack(
        *(click.option(f"--{each.name.replace('_', '-')}", is_flag=True, help=each.help) for each in flagged),
        convention(),
    )


def convention() -> Callable[[Command], Command]:
    choice = click.Choice(["standard", "rigl"], case_sensitive=False)
    return click.option("--convention", type=choice, default="standard", help="How FLOPs are defined.")


def volume() -> Callable[[Command], Command]:
    return stack(
        click.option("--volume", metavar="512x512x300", help="Plan a run of this whole input in tiles."),
        click.option("--halo", metavar="N", help="Price this halo in place of the exact one."),
    )


def seed() -> Callable[[Command], Command]:
    return click.option("--seed", type=click.IntRange(min=0), default=0, metavar="N", help="For the random values.")


def device(timeout_help: str = "Stop a run that takes longer.") -> Callable[[Command], Command]:
    return stack(
        click.option("--device", default="auto", metavar="auto|cpu|cuda|cuda:N", help="Where the model is run."),
        limits(timeout_help),
    )


def limits(timeout_help: str = "Stop a run that takes longer.") -> Callable[[Command], Command]:
    return stack(
        click.option("--timeout", type=SECONDS, metavar="SECONDS", help=timeout_help),
        click.option("--threads", type=click.IntRange(1, 1024), metavar="N", help="CPU threads of a run."),
    )


def provider_options() -> Callable[[Command], Command]:
    return click.option(
        "--provider-option",
        "provider_options",
        metavar="KEY=VALUE",
        multiple=True,
        callback=lambda _, __, texts: parse_settings(texts),
        help="An option of onnxruntime's CUDA provider, such as gpu_mem_limit=4GiB.",
    )


def gates() -> Callable[[Command], Command]:
    return stack(
        click.option("--fail-on", multiple=True, metavar="CODE[,CODE]", help="Also fail on findings of these codes."),
        click.option("--ignore", multiple=True, metavar="CODE[,CODE]", help="List these findings, but do not fail."),
    )
