"""The commands that count, apart from `scan`."""

from typing import Any

import click

import onnxscan
from onnxscan.cli import options
from onnxscan.cli.runner import Answer, failed_run, runs
from onnxscan.errors import UsageError
from onnxscan.render.llm import GENERATION_FORMATS
from onnxscan.render.operators import OPERATOR_LIST_FORMATS
from onnxscan.render.sweep import SWEEP_FORMATS
from onnxscan.render.training import formats_for
from onnxscan.report.operators import OperatorFormula, OperatorList
from onnxscan.report.sweep import Sweep


@click.command("sweep")
@click.argument("model", type=options.FILE)
@options.sizes(several=True)
@options.convention()
@options.target()
@click.option("--strict", is_flag=True, help="Exit 1 if a size does not fit, or anything is uncounted.")
@runs("latex", "html")
def sweep(strict: bool, **chosen: Any) -> Answer:
    """Show what MODEL costs at several sizes, which sizes it takes, and exact formulas of its costs."""
    result, failure = onnxscan.sweep(**chosen), None
    if strict and (bad := [row for row in result.rows if not row.complete]):
        sizes = ", ".join(f"{name}={size}" for name, size in bad[0].dims.items())
        failure = f"--strict: {len(bad)} rows do not fit or are uncounted, starting with {sizes}"
    return Answer(result, SWEEP_FORMATS._replace(own={**SWEEP_FORMATS.own, "html": _page}), failure)


def _page(result: Sweep, width: int | None) -> str:
    from onnxscan.render.html.sweep import sweep_page  # Jinja takes a while to import.

    return sweep_page(result)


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
def llm(**chosen: Any) -> Answer:
    """Show what a request to a language model costs."""
    result = onnxscan.llm(**chosen)
    return Answer(result, GENERATION_FORMATS, failed_run(result.diagnostics))


@click.command("training-cost")
@click.argument("checkpoints", nargs=-1, required=True, metavar="CKPT.onnx:SAMPLES...")
@options.sizes()
@options.convention()
@click.option(
    "--backward-factor",
    type=click.FloatRange(0, 1000),
    default=2.0,
    metavar="X",
    help="The cost of a backward pass, in forward passes. The default is 2.",
)
@click.option(
    "--batch", type=click.IntRange(min=1), metavar="N", help="Samples in a pass, if not the input's batch axis."
)
@click.option("--max-depth", type=click.IntRange(min=0), default=1, metavar="N", help="The depth of the module table.")
@runs()
def training_cost(max_depth: int, **chosen: Any) -> Answer:
    """Sum the FLOPs of training, with each checkpoint standing for so many samples."""
    return Answer(onnxscan.training_cost(**chosen), formats_for(max_depth))


@click.command("ops")
@click.argument("words", nargs=-1)
@runs()
def ops(words: tuple[str, ...]) -> Answer:
    """List every operator and how it is counted, or those whose name holds one of WORDS."""
    from onnxscan.ops.entry import OPERATORS

    formulas = []
    for key, entry in OPERATORS.items():
        if entry.cost and (not words or any(word.lower() in key.lower() for word in words)):
            domain, _, op_type = key.rpartition(".")
            formulas.append(OperatorFormula(domain, op_type, entry.cost.formula))
    if not formulas:
        raise UsageError(f"no operator's name holds {' or '.join(words)}. `onnxscan ops` lists them all")
    return Answer(OperatorList(tuple(sorted(formulas))), OPERATOR_LIST_FORMATS)
