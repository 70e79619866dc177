"""The files of a language model together, and the passes that a request takes."""

from functools import cached_property
from typing import NamedTuple

from onnxscan.commands.llm.files import ModelFiles
from onnxscan.commands.llm.inputs import StageInputs, has_cache
from onnxscan.commands.llm.stage import ForwardPass, Stage
from onnxscan.errors import UsageError
from onnxscan.infer.inference import misfit_of
from onnxscan.infer.walk import refusal
from onnxscan.runtime.ports import CacheKind, Content, Position
from onnxscan.sizing.valid import last_that_holds
from onnxscan.support.arguments import Request

_FARTHEST = (1 << 20) - 1
"""A model that takes so many tokens has no limit in its graph."""
_CONTEXT_KEYS = "model.context_length", "max_target_positions", "max_position_embeddings"


class RequestSize(NamedTuple):
    """The tokens of a request's prompt, the tokens that it generates, and its sequences."""

    prompt: int
    generate: int
    batch: int


class ContextLimit(NamedTuple):
    tokens: int
    source: str


class Schedule(NamedTuple):
    """The passes of a request."""

    encoder: ForwardPass | None
    prefill: Position
    """The first pass of the decoder. It reads the whole prompt, or its first chunk."""
    chunks: range
    """The length of the past at each further chunk of the prompt."""
    steps: range
    """The length of the past at each step."""

    def after(self, past: int) -> Position:
        """Give the position of the chunk or the step that follows so many tokens."""
        return self.prefill._replace(past=past, new=max(1, min(self.prefill.new, self.steps.start - past)))

    def step(self, past: int) -> Position:
        return self.prefill._replace(past=past, new=1)

    @property
    def length(self) -> int:
        """The tokens that are in the cache at the end. The last token is never fed back."""
        return self.steps.stop


class LanguageModel:
    def __init__(self, files: ModelFiles) -> None:
        self.files = files
        self.later = Stage(files.later, logits=files.genai.logits)
        if not has_cache(self.later.model, files.genai):
            raise UsageError(
                f"{files.later.name} has no cache among its inputs, so it cannot generate step by step. "
                "Export it with its past (in optimum, a task that ends in -with-past), or scan it for one pass"
            )
        self.first = self.later if files.first == files.later else Stage(files.first, logits=files.genai.logits)
        for stage in {self.first, self.later}:
            stage.ports = self._inputs_of(stage).of_a_decoder()
        self.encoder = Stage(files.encoder) if files.encoder and self.has_source else None
        if self.encoder:
            self.encoder.ports = self._inputs_of(self.encoder).of_an_encoder()
        self._check()
        self.companions = [Stage(each.path, each.name) for each in files.companions if each.path]

    def _inputs_of(self, stage: Stage) -> StageInputs:
        types = stage.prepared.choose(Request()).sizes.types
        usual = {name: tensor_type.dims or () for name, tensor_type in types.items()}
        return StageInputs(stage.model, usual, self.files.genai)

    def _check(self) -> None:
        name = self.first.path.name
        contents = {port.content for port in self.first.ports}
        if contents.isdisjoint((Content.TOKENS, Content.FEATURES)):
            raise UsageError(f"{name} takes no tokens, so it is no decoder of a language model")
        if self.has_source and Content.ENCODED not in contents and self.encoder is None:
            raise UsageError(f"{name} is for the later steps alone. Put decoder_model.onnx beside it")
        states = [port.name for port in self.later.caches if port.cache_kind is CacheKind.STATE]
        if any("key" in self.files.genai.role_of(state) for state in states):
            raise UsageError(f"the cache of {name} has a fixed length, so every pass costs the same. Scan it for that")

    @property
    def stages(self) -> list[Stage]:
        return list(dict.fromkeys(filter(None, (self.encoder, self.first, self.later, *self.companions))))

    @property
    def has_source(self) -> bool:
        """Whether the decoder attends to the output of an encoder."""
        ports = (*self.first.ports, *self.later.ports)
        return any(port.cache_kind is CacheKind.CROSS or port.content is Content.ENCODED for port in ports)

    @property
    def takes_a_prompt(self) -> bool:
        """Whether the prompt's length can be chosen, which it cannot if the encoder's input has a fixed length."""
        return self.encoder is None or any("source" in port.axes for port in self.encoder.ports)

    @property
    def takes_a_batch(self) -> bool:
        return not self._token_axes.isdisjoint(("batch", "listed"))

    @property
    def _token_axes(self) -> set[int | str]:
        return next(set(port.axes) for port in self.first.ports if port.content in (Content.TOKENS, Content.FEATURES))

    def schedule_of(self, request: RequestSize) -> Schedule:
        start = Position(request.batch, past=0, new=request.prompt)
        encoder = None
        if self.has_source:
            start = start._replace(new=1, source=request.prompt, encoded=request.prompt)
        if self.encoder:
            encoder = self.encoder.pass_at(start)
            dims = encoder.result.type.dims or ()
            start = start._replace(encoded=(dims[-2] or 0) if len(dims) > 1 else 0)
        prompt = start.new
        chunk = min(prompt, self.files.genai.chunk or prompt)
        steps = range(prompt, prompt + request.generate - 1)
        return Schedule(encoder, start._replace(new=chunk), range(chunk, prompt, chunk), steps)

    @cached_property
    def context(self) -> ContextLimit | None:
        """The most tokens that the decoder takes: what a config file states, unless the graph ends before."""
        start = self.schedule_of(RequestSize(prompt=128, generate=1, batch=1))

        def takes(tokens: int) -> bool:
            return misfit_of(self.later.graph_at(start.step(tokens - 1))) is None

        value, source = self.files.config(*_CONTEXT_KEYS) or (None, "")
        stated = ContextLimit(value, source) if type(value) is int and 0 < value < 1 << 31 else None
        most = stated.tokens if stated else _FARTHEST
        if takes(most) or not takes(2):
            return stated
        return ContextLimit(last_that_holds(takes, 2, most), "the graph")

    def _encodes(self, tokens: int) -> bool:
        return self.encoder is not None and misfit_of(self.encoder.graph_at(Position(1, 0, 1, source=tokens))) is None

    def check(self, request: RequestSize, schedule: Schedule) -> None:
        if (
            schedule.encoder
            and misfit_of(schedule.encoder.graph)
            and self._encodes(1)
            and not self._encodes(request.prompt)
        ):
            most = last_that_holds(self._encodes, 1, request.prompt)
            raise UsageError(
                f"a prompt of {request.prompt:,} is beyond the encoder's context of {most:,}. Lower --prompt"
            )
        if self.context and schedule.length > self.context.tokens:
            tokens = f"{request.generate:,} generated tokens"
            tokens = tokens if self.has_source else f"a prompt of {request.prompt:,} and {tokens}"
            raise UsageError(
                f"{tokens} are beyond the model's context of {self.context.tokens:,}, "
                f"by {self.context.source}. Lower --prompt or --generate"
            )
        if request.batch > 1 and not self.takes_a_batch:
            raise UsageError(f"{self.first.path.name} was exported for a fixed batch. Drop --batch")
        if schedule.prefill.new > 1 and self._token_axes.isdisjoint(("new", "listed")):
            raise UsageError(f"{self.first.path.name} takes a fixed number of tokens at a time, and so no prompt")


def checked(found: ForwardPass) -> ForwardPass:
    """Return the pass, or raise UsageError if the model does not take its sizes."""
    if misfit := misfit_of(found.graph):
        raise UsageError(f"{found.stage.path.name} does not take this request. {refusal(misfit)}")
    return found
