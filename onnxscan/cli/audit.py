"""onnxscan audit"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

import onnxscan
from onnxscan.cli import options
from onnxscan.cli.runner import Answer, runs
from onnxscan.errors import UsageError
from onnxscan.render.audit import FORMATS, SORT_KEYS, findings_of, in_order, verdict
from onnxscan.report.audit import Audit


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
@runs("html")
def command(cache: Path | None, no_cache: bool, sort: str, **chosen: Any) -> Answer:
    """Give a row for each model in these files, folders and globs.

    Exit 1 if one is broken, over a budget, or worse than its baseline.
    """
    if sort.lower() not in SORT_KEYS:
        raise UsageError(f"--sort takes one of {', '.join(SORT_KEYS)}, not {sort}")
    result = in_order(onnxscan.audit(cache=not no_cache and (cache or True), **chosen).result, sort.lower())
    first = [f"{verdict(result)} The gravest is {name}: {x.code}." for name, x in findings_of(result, failing=True)]
    return Answer(result, replace(FORMATS, own={"html": _page}), next(iter(first), None))


def _page(result: Audit, width: int | None) -> str:
    from onnxscan.render.html.zoo import zoo_page  # Jinja takes a while to import.

    return zoo_page(result)
