"""A model whose layers are quantised to int8: the fastest form that keeps to the tolerance."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from onnxscan.commands.precision.quantiser import STATIC, Quantised, Quantiser
from onnxscan.commands.precision.reference_runs import LEAST_NARROW_SHARE, ReferenceRuns, as_figure
from onnxscan.errors import UsageError
from onnxscan.graph.model import Node
from onnxscan.predict.latency import in_ms
from onnxscan.report.precision import LayerError, Precision, Quantisation
from onnxscan.runtime import tasks

_AS_FAST = 1.1
"""Within this factor of the best time, the form with more of its MACs in int8 is taken."""


class IntegerStudy:
    def __init__(self, reference: ReferenceRuns, tolerance: float, is_for_a_gpu: bool) -> None:
        self._reference, self._tolerance = reference, tolerance
        self.quantiser = Quantiser(reference, is_for_a_gpu)
        if not self.quantiser.layers:
            raise UsageError(
                "the model has no Conv, MatMul or Gemm with float32 weights, so there is nothing to quantise"
            )
        if not self.quantiser.forms:
            raise UsageError(
                "the data choose a branch of the model, so it needs the dynamic form of int8. "
                "That takes opset 11, and runs only on the CPU"
            )
        self.to_write: Path | None = None
        """The file that keeps to the tolerance, if there is one."""
        self._notes: list[str] = []

    def judged(self, result: Precision) -> Precision:
        """Fill in the verdict and the best form.

        The forms are tried before the layers are ranked, so that a time-out costs the least.
        """
        quantiser = self.quantiser
        reference = self._reference
        reference.progress.advance(0, "Quantising")
        whole = {form: quantiser.tried(form, quantiser.layers) for form in quantiser.forms}
        working = [form for form, each in whole.items() if each.layers]
        ranking = self._ranking(working[0]) if working else {}
        ranked = [*(node for node in quantiser.layers if node not in ranking), *ranking]
        found = [best for form in working if (best := self._most_layers(form, ranked))]
        chosen, quantisation = self._fastest(found) if found else (None, None)
        all_layers = whole[chosen.form] if chosen else min(whole.values(), key=lambda each: each.distance.error)
        if chosen and chosen.form == STATIC:
            self._notes.append(
                "The static form clips values beyond the range of the samples, on which its error was also measured. "
                "Give samples that cover your data."
            )
        if chosen is None and working:
            self._notes.append("No layer can be quantised within the tolerance. Raise it, or judge by your own metric.")
        keep = [node for node in quantiser.layers if chosen is None or node not in chosen.layers]
        is_safe = bool(all_layers.layers) and all_layers.distance.error <= self._tolerance
        harmful = [node for node in ranking if node in keep and not is_safe]
        harmful = harmful[:1] + [node for node in harmful[1:] if ranking[node].distance.error > self._tolerance]
        return replace(
            result,
            safe=is_safe,
            error=as_figure(all_layers.distance),
            reason=all_layers.distance.reason,
            changed_best=all_layers.distance.changed_best,
            causes=tuple(reference.cause(node, "rounding", node.inputs[0], None) for node in harmful),
            keep=tuple(node.name for node in keep),
            kept_error=chosen and chosen.distance.error,
            kept_changed_best=chosen and chosen.distance.changed_best,
            narrow_macs_share=chosen and reference.macs_share(chosen.layers),
            layers=tuple(LayerError(node=node.name, error=as_figure(x.distance)) for node, x in ranking.items()),
            quantisation=quantisation,
            notes=(*result.notes, *self._notes),
        )

    def _ranking(self, form: str) -> dict[Node, Quantised]:
        """Quantise each layer alone, and put the worst first. When time is up, those left count as the worst."""
        self._reference.progress.advance(0, "Quantising each layer")
        layers = self.quantiser.layers
        alone: dict[Node, Quantised] = {}
        for node in sorted(layers, key=lambda node: -self._reference.macs_of([node])):
            if self._reference.is_out_of_time:
                self._notes.append(
                    f"Only {len(alone):,} of {len(layers):,} layers were ranked in time. Raise --timeout."
                )
                break
            alone[node] = self.quantiser.tried(form, [node])
        return dict(sorted(alone.items(), key=lambda pair: -pair[1].distance.error))

    def _most_layers(self, form: str, ranked: Sequence[Node]) -> Quantised | None:
        """Quantise with as few of the worst layers left out as a bisection finds.

        The result is None if no layer can be had.
        """

        def is_enough(left_out: int) -> bool:
            return self.quantiser.tried(form, ranked[left_out:]).distance.error <= self._tolerance

        left_out = 0 if is_enough(0) else bisect_left(range(len(ranked)), True, 1, key=is_enough)
        found = self.quantiser.tried(form, ranked[left_out:]) if left_out < len(ranked) else None
        return found if found and found.layers else None

    def _fastest(self, found: list[Quantised]) -> tuple[Quantised, Quantisation]:
        reference = self._reference
        folder = reference.runner.folder
        found = [each for each in found if reference.macs_share(each.layers) >= LEAST_NARROW_SHARE] or found
        files = {each.form: folder / f"{each.form}.onnx" for each in found}
        found = [self.quantiser.written(each.form, each.layers, files[each.form]) for each in found]
        job: tasks.Race = {
            "models": list(map(str, [self.quantiser.in_float32, *files.values()])),
            "feeds": reference.samples[0],
        }
        in_float32, *seconds = reference.runner.run(tasks.RACE, job)
        as_fast = [pair for pair in zip(found, seconds, strict=True) if pair[1] <= _AS_FAST * min(seconds)]
        chosen, time = max(as_fast, key=lambda pair: (reference.macs_of(pair[0].layers), -pair[1]))
        self.to_write = files[chosen.form]
        if time >= in_float32:
            self._notes.append("On this CPU, int8 is no faster than float32 for this model. Its weights are smaller.")
        return chosen, Quantisation(form=chosen.form, latency_ms=in_ms(time), float32_latency_ms=in_ms(in_float32))
