"""A grid as the data of a page's table."""

from collections.abc import Sequence
from typing import Any

from onnxscan.render.grid import Grid
from onnxscan.render.text import safe


def table_of(grid: Grid, first: Sequence[str] = (), pinned: int = 1) -> dict[str, Any]:
    """The `pinned` columns stay in sight. Those whose headings are named in `first` follow them, in that order."""
    movable = {heading: place for place, heading in enumerate(grid.headings) if place >= pinned}
    leading = [*range(pinned), *(movable[heading] for heading in first if heading in movable)]
    order = [*leading, *(place for place in range(len(grid.headings)) if place not in leading)]
    return {
        "headings": [safe(grid.headings[place]) for place in order],
        "words": [new for new, place in enumerate(order) if place < grid.text_columns],
        "pinned": pinned,
        "rows": [[safe(row[place]).lstrip() for place in order] for row in grid.rows],
    }
