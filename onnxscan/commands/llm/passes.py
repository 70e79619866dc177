"""The passes of one request, each evaluated when it is first needed."""

from onnxscan.commands.llm.counts import counts_of
from onnxscan.commands.llm.language_model import LanguageModel, RequestSize, checked
from onnxscan.commands.llm.stage import ForwardPass
from onnxscan.commands.llm.steps import pieces_of
from onnxscan.runtime.ports import CacheKind

_MOST_CACHED_STEPS = 12
"""A graph takes much memory, so only the first few steps are kept whole."""


class Passes:
    def __init__(self, model: LanguageModel, request: RequestSize) -> None:
        """Evaluate the first passes. Raises UsageError if the model does not take the request."""
        self.model, self.request = model, request
        self.schedule = model.schedule_of(request)
        model.check(request, self.schedule)
        if self.schedule.encoder:
            checked(self.schedule.encoder)
        self.prefill = checked(model.first.pass_at(self.schedule.prefill))
        windows = {port.axes[-2] for port in model.later.caches if port.cache_kind is CacheKind.SLIDING}
        breaks = [size for size in windows if isinstance(size, int)]
        chunks = self.schedule.chunks
        self.pieces = pieces_of(self.schedule.steps, breaks)
        self.chunk_pieces = pieces_of(chunks, [*breaks, *chunks[-1:]])  # The last chunk may be shorter.
        self._steps: dict[int, ForwardPass] = {}
        self._counts: dict[int, list[int]] = {}

    def step_at(self, past: int) -> ForwardPass:
        """Evaluate the step, or the later chunk of the prompt, that follows so many tokens."""
        found = self._steps.get(past) or checked(self.model.later.pass_at(self.schedule.after(past)))
        if len(self._steps) < _MOST_CACHED_STEPS:
            self._steps[past] = found
        return found

    def counts_at(self, past: int) -> list[int]:
        if past not in self._counts:
            self._counts[past] = counts_of(self.step_at(past))
        return self._counts[past]

    @property
    def one_per_file(self) -> list[ForwardPass]:
        """A pass of each file that has weights of its own."""
        companions = [stage.usual_pass for stage in self.model.companions]
        return [*filter(None, [self.schedule.encoder]), self.prefill, *companions]

    @property
    def seen(self) -> list[ForwardPass]:
        return [*filter(None, [self.schedule.encoder]), self.prefill, *self._steps.values()]

    @property
    def complete(self) -> bool:
        lacks_encoder = self.model.has_source and self.schedule.encoder is None
        return not (lacks_encoder or self.model.files.companions) and all(each.costs.complete for each in self.seen)
