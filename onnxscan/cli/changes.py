"""The commands that tell whether anything changed."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

import onnxscan
from onnxscan.cli import options
from onnxscan.cli.runner import Answer, runs
from onnxscan.errors import UsageError
from onnxscan.render.audit import AUDIT_FORMATS, SORT_KEYS, findings_of, in_order, verdict
from onnxscan.render.comparison import COMPARISON_FORMATS
from onnxscan.render.deconv import DECONV_CHECK_FORMATS
from onnxscan.render.diff import DIFF_FORMATS
from onnxscan.report.audit import Audit


@contextmanager
def _remarks_on_stderr() -> Iterator[None]:
    """Without this, only warnings would show."""
    log, handler = logging.getLogger("onnxscan"), logging.StreamHandler()
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)


@click.command("compare")
@click.argument("a", type=options.FILE)
@click.argument("b", type=options.FILE, required=False)
@options.sizes()
@click.option("--sample", type=options.FILE, metavar="FILE.npz", help="Use these inputs, not seeded ones.")
@options.seed()
@click.option("--atol", type=float, help="The default for float32 is 1e-4 of the scale of B's values.")
@click.option("--rtol", type=float, help="The default for float32 is 1e-4.")
@click.option("--devices", metavar="cpu,cuda", help="Where A and B run. The default is the CPU.")
@options.limits()
@runs()
def compare(**chosen: Any) -> Answer:
    """Tell whether the model A gives the outputs of B, and where they part.

    B is another model, or an .npz file of inputs and outputs. Leave it out to compare A on two --devices.
    """
    return Answer(onnxscan.compare(**chosen), COMPARISON_FORMATS)


def _numbers(name: str, help: str) -> Callable[[options.Command], options.Command]:
    return click.option(name, metavar="N[,N...]", help=help)


@click.command("check-deconv")
@click.argument("model", type=options.FILE, required=False)
@options.sizes()
@click.option("--rank", type=click.IntRange(1, 3), help="The number of spatial axes.")
@_numbers("--size", "The input's spatial size.")
@_numbers("--kernel", "The default is 3. Each of these takes one number, or one for each axis.")
@_numbers("--stride", "The default is 1.")
@_numbers("--dilation", "The default is 1.")
@_numbers("--padding", "Also twice as many: those before each axis, then those after.")
@_numbers("--output-padding", "MXNet's adj.")
@_numbers("--target-shape", "ONNX's output_shape.")
@click.option("--auto-pad", type=click.Choice(["SAME_UPPER", "SAME_LOWER", "VALID"], case_sensitive=False))
@_numbers("--channels", "Of the input and of the output.")
@click.option("--groups", type=click.IntRange(min=1), metavar="N")
@click.option("--batch", type=click.IntRange(min=1), metavar="N")
@click.option("--bias/--no-bias", default=None)
@click.option("--dtype", metavar="float16|float32|float64")
@click.option("--sweep", type=click.IntRange(min=1), metavar="N", help="Check so many random cases, in 1-D to 3-D.")
@options.seed()
@click.option("--exported", is_flag=True, help="Also run the layer as PyTorch and MXNet export it.")
@click.option("--require", metavar="NAME,...", multiple=True, help="Fail if these backends refuse or are unavailable.")
@click.option("--mxnet-python", type=options.FILE, metavar="PATH", help="An interpreter that has MXNet.")
@options.limits("For one case in one backend. The default is 300.")
@runs()
@_remarks_on_stderr()
def check_deconv(**chosen: Any) -> Answer:
    """Check transposed convolutions in PyTorch, MXNet and onnxruntime against a float64 reference.

    The cases are those of MODEL, the one that the options describe, a sweep, or else two classic ones.
    """
    return Answer(onnxscan.check_deconv(**chosen), DECONV_CHECK_FORMATS)


@click.command("diff")
@click.argument("a", type=options.FILE)
@click.argument("b", type=options.FILE)
@options.sizes()
@click.option("--sparsity", is_flag=True, help="Also compare the sparse totals.")
@options.target()
@click.option("--max-depth", type=click.IntRange(min=1), metavar="N", help="Fold modules below this depth.")
@runs()
def diff(**chosen: Any) -> Answer:
    """Show what changed in cost from A to B. Each is a model, a saved report, or a saved audit with its row."""
    return Answer(onnxscan.diff(**chosen), DIFF_FORMATS)


@click.command("audit")
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@options.sizes()
@click.option("--config", type=options.FILE, metavar="FILE.toml", help="Input sizes and budgets for patterns of paths.")
@click.option("--baseline", type=options.FILE, metavar="OLD.json", help="An earlier audit, to catch regressions.")
@click.option("--max-increase", metavar="5%", help="How far a total may rise over the baseline. The default is 0%.")
@click.option("--max-slowdown", metavar="20%", help="Measure, and fail if a time rises further over the baseline's.")
@click.option("--sample", type=options.FILE, metavar="FILE.npz", help="As --run, on these inputs.")
@click.option("--against", metavar="MODEL", help="Add the error of each model's outputs against this one's.")
@options.gates()
@options.analyses()
@click.option("--run/--no-run", default=None, help="Also take the shapes from a run, or try no model in onnxruntime.")
@options.target()
@options.device("Give up on a model after this long. The default is 600.")
@click.option(
    "-j", "--jobs", type=click.IntRange(min=1), metavar="N", help="Workers. The default is one for each core."
)
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster, which must see the same files.")
@click.option("--cache", type=options.FILE, metavar="FOLDER", help="Where finished rows are kept.")
@click.option("--no-cache", is_flag=True, help="Scan every model again, and keep nothing.")
@click.option("--sort", default="path", metavar="KEY", help="path, status, or a figure such as macs (largest first).")
@click.option("--strict", is_flag=True, help="Also fail on warnings, as on a model that is partly counted.")
@runs("latex", "html")
@_remarks_on_stderr()
def audit(cache: Path | None, no_cache: bool, sort: str, **chosen: Any) -> Answer:
    """Give a row for each model in these files, folders and globs.

    Exit 1 if one is broken, over a budget, or worse than its baseline.
    """
    if sort.lower() not in SORT_KEYS:
        raise UsageError(f"--sort takes one of {', '.join(SORT_KEYS)}, not {sort}")
    result = in_order(onnxscan.audit(cache=not no_cache and (cache or True), **chosen).result, sort.lower())
    first = [f"{verdict(result)} The gravest is {name}: {x.code}." for name, x in findings_of(result, failing=True)]
    return Answer(result, AUDIT_FORMATS._replace(own={**AUDIT_FORMATS.own, "html": _zoo_page}), next(iter(first), None))


def _zoo_page(result: Audit, width: int | None) -> str:
    from onnxscan.render.html.zoo import zoo_page  # Jinja takes a while to import.

    return zoo_page(result)
