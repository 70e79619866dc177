"""One model at many sizes, starting from some that it takes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice, product
from typing import TypeAlias

from onnxscan.analyses.prepared import Evaluation, PreparedModel
from onnxscan.case import why_not_the_module
from onnxscan.findings import Finding
from onnxscan.infer.inference import misfit_of
from onnxscan.infer.inputs import batch_size, fixed_batch
from onnxscan.predict.options import PredictionOptions
from onnxscan.predict.predictor import Prediction, Predictor
from onnxscan.report import TensorInfo
from onnxscan.report.sizes import ValidSizes
from onnxscan.report.sweep import SweepRow
from onnxscan.sizing.choose import choose, fitting, fixed_axes, with_defaults
from onnxscan.sizing.hints import open_axes
from onnxscan.sizing.space import Dims, Space
from onnxscan.sizing.valid import valid_sizes
from onnxscan.support.arguments import Request

Group: TypeAlias = tuple[str, ...]
"""Dimensions that change together."""


class Explorer:
    def __init__(
        self,
        prepared: PreparedModel,
        request: Request,
        lists: Mapping[Group, list[int]],
        convention: str,
        prediction: PredictionOptions | None = None,
    ) -> None:
        self.prepared, self.convention = prepared, convention
        self._predictor = prediction and Predictor(prediction)
        chosen = with_defaults(prepared.inference, request)
        self.space = Space(prepared.inference, chosen.sizes)
        self.fits = misfit_of(chosen.graph) is None
        if not self.fits:  # Some of the listed sizes may work although no default does.
            for sizes in islice(product(*lists.values()), 100):
                listed = {name: size for group, size in zip(lists, sizes, strict=True) for name in group}
                if self.space.trial(listed).fits:
                    self.space, self.fits = Space(prepared.inference, self.space.sizes_at(listed)), True
                    break
        if not self.fits:
            choose(prepared.inference, request)  # Raises if that is for a size that the user has fixed.
        fixed = fixed_axes(self.space.sizes_at({}))
        if axes := fixed_batch(prepared.model):
            fixed["batch"] = fixed[axes[0]]
        further = {
            name: fixed[name] for group in lists for name in group if name not in self.space.dims and name in fixed
        }
        self.base = self.space.dims | further
        self.assumed = [name for name in chosen.sizes.assumed if name in self.base]
        self._notes: dict[str, Finding] = {}
        self._rows: dict[frozenset[tuple[str, int]], SweepRow] = {}
        self._valid: dict[str, ValidSizes] = {}

    @property
    def diagnostics(self) -> list[Finding]:
        """The first of each code, from the rows."""
        return list(self._notes.values())

    def row(self, changes: Dims, explain: bool = True) -> SweepRow:
        """Without `explain`, it is only for finding formulas."""
        dims = {**self.base, **changes}
        key = frozenset(dims.items())
        if key in self._rows and not explain:
            return self._rows[key]
        graph = self.space.graph_at(changes)
        if graph is None:
            reason = self._reason(changes) if explain else None
            return SweepRow(dims=dims, valid=False, complete=False, totals=None, reason=reason)
        if reason := why_not_the_module(graph):
            return SweepRow(dims=dims, valid=False, complete=False, totals=None, reason=f"{reason}.")
        evaluation = self.prepared.evaluate(graph, self.convention)
        if explain:
            self.prepared.inference.note_kept_sizes(graph, self.space.sizes_at(changes))
            for note in (*evaluation.structure.diagnostics, *graph.diagnostics, *evaluation.costs.diagnostics):
                self._notes.setdefault(note.code, note)
        row = SweepRow(dims=dims, valid=True, complete=evaluation.costs.complete, totals=evaluation.totals)
        self._rows[key] = self._with_prediction(row, evaluation) if explain else row
        return self._rows[key]

    @property
    def predictor(self) -> Predictor:
        assert self._predictor is not None
        return self._predictor

    def prediction(self, evaluation: Evaluation) -> Prediction:
        return self.predictor.predict(evaluation.graph, evaluation.costs)

    def _with_prediction(self, row: SweepRow, evaluation: Evaluation) -> SweepRow:
        if self._predictor is None:
            return row
        predicted = self.prediction(evaluation).whole
        if not (predicted.latency_ms and predicted.complete):
            return replace(row, predicted=predicted)
        inputs = [TensorInfo(tensor.name, tensor.type.dims, None) for tensor in evaluation.graph.inputs]
        rate = 1000 * batch_size(self.prepared.model, inputs) / predicted.latency_ms
        return replace(row, predicted=predicted, samples_per_s=round(rate, 3))

    def _reason(self, changes: Dims) -> str:
        clauses = [
            f"{name} {size} does not fit; {fitting(_neighbours(self._valid[name], size))}"
            for name, size in changes.items()
            if name in self._valid and size not in self._valid[name]
        ]
        misfit = self.space.trial(changes).misfit
        if clauses or misfit is None:
            return ". ".join(clauses or ["Some dimension comes out negative"]) + "."
        return misfit.notes[0].message

    def valid_sizes(self, groups: Sequence[Group]) -> dict[str, ValidSizes]:
        """Dimensions that are swept together, and can change only together, get the sizes that they take so."""
        if not self.fits:
            return self._valid
        for name, size in self.base.items():
            self._valid[name] = valid_sizes(self.space.along([name]), size)
        for group in groups:
            stuck = all(
                name in self._valid and self._valid[name].minimum == self._valid[name].maximum for name in group
            )
            if len(group) > 1 and stuck and len({self.base[name] for name in group}) == 1:
                self._valid |= dict.fromkeys(group, valid_sizes(self.space.along(group), self.base[group[0]]))
        return self._valid

    def some_sizes(self, valid: Mapping[str, ValidSizes]) -> dict[Group, list[int]]:
        """Half, once and twice the default of each assumed dimension, with the sides of an image together."""
        model = self.prepared.model
        names = [name for name in self.assumed if name in valid and valid[name].minimum != valid[name].maximum]
        first = list(open_axes(model, model.inputs[0]).values()) if model.inputs else []
        sides = tuple(name for name in first if name in names and self.base[name] == self.base[first[-1]] > 1)
        groups: list[Group] = [(name,) for name in names if name not in sides]
        if sides:
            groups.append(sides)
        lists = {}
        for group in groups[-3:]:
            size = self.base[group[0]]
            wanted = (1, 8) if size == 1 else (size // 2, size, 2 * size)
            near = {_closest(valid[group[0]], each) for each in wanted}
            lists[group] = sorted(each for each in near if all(each in valid[name] for name in group))
        return lists


def _neighbours(valid: ValidSizes, size: int) -> list[int]:
    inside = max(valid.minimum, size if valid.maximum is None else min(size, valid.maximum))
    if inside != size:
        return [inside]
    below = next(each for each in range(size, valid.minimum - 1, -1) if each in valid)
    return [below, *islice((each for each in range(size, size + valid.step + 1) if each in valid), 1)]


def _closest(valid: ValidSizes, size: int) -> int:
    return min(_neighbours(valid, size), key=lambda each: abs(each - size))
