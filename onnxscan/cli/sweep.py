"""onnxscan sweep"""

from dataclasses import replace
from typing import Any

import click

import onnxscan
from onnxscan.cli import options
from onnxscan.cli.runner import Answer, runs
from onnxscan.render.sweep import FORMATS
from onnxscan.report.sweep import Sweep


@click.command("sweep")
@click.argument("model", type=options.FILE)
@options.sizes(several=True)
@options.convention()
@options.target()
@click.option("--strict", is_flag=True, help="Exit 1 if a size does not fit, or anything is uncounted.")
@runs("html")
def command(strict: bool, **chosen: Any) -> Answer:
    """Show what MODEL costs at several sizes, which sizes it takes, and exact formulas of its costs."""
    result, failure = onnxscan.sweep(**chosen), None
    if strict and (bad := [row for row in result.rows if not row.complete]):
        sizes = ", ".join(f"{name}={size}" for name, size in bad[0].dims.items())
        failure = f"--strict: {len(bad)} rows do not fit or are uncounted, starting with {sizes}"
    return Answer(result, replace(FORMATS, own={"html": _page}), failure)


def _page(result: Sweep, width: int | None) -> str:
    from onnxscan.render.html.sweep import sweep_page  # Jinja takes a while to import.

    return sweep_page(result)
