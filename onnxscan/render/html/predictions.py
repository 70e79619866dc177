"""On a page there is room to say of each predicted figure that it is one, and to give its range."""

from collections.abc import Sequence

from onnxscan.render.grid import Grid
from onnxscan.render.prediction import ranged_figures
from onnxscan.report.catalogue import MODEL_FIGURES
from onnxscan.report.predict import Predicted

_FIGURES = {MODEL_FIGURES[name].heading: name for name in ("predicted_peak_bytes", "predicted_latency_ms")}
_HEADINGS = {heading: MODEL_FIGURES[name].label for heading, name in _FIGURES.items()}
_HEADINGS |= {"Fits": "Predicted to fit", "Per s": "Predicted samples a second"}


def with_ranges(grid: Grid, predictions: Sequence[Predicted | None], first_figure: int) -> Grid:
    """There is a prediction for each row. A heading before the `first_figure` may be a name from the model."""
    headings, rows = list(grid.headings), [list(row) for row in grid.rows]
    for place, heading in enumerate(grid.headings[first_figure:], first_figure):
        headings[place] = _HEADINGS.get(heading, heading)
        for row, predicted in zip(rows, predictions, strict=True):
            if predicted and heading in _FIGURES:
                row[place] = ranged_figures(predicted).get(_FIGURES[heading], row[place])
    return Grid(headings, rows, grid.text_columns)
