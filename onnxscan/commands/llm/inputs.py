"""Tell what each input of a decoder or an encoder is for, by the names that exporters give."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from math import ceil

from onnx import helper

from onnxscan.commands.llm.genai import GenaiConfig
from onnxscan.errors import UsageError
from onnxscan.graph import dtypes
from onnxscan.graph.model import Model
from onnxscan.graph.types import Declared, declared_dims, tensor_type_of
from onnxscan.ops.caches import CacheUse, cache_use
from onnxscan.runtime.ports import CacheKind, Content, Port

_BY_NAME: list[tuple[str, Content, list[int | str]]] = [
    (r"use_cache_branch", Content.HAS_PAST, []),
    (r"encoder_(attention_)?mask", Content.ONES, ["batch", "encoded"]),
    (r"encoder_(hidden_states|outputs?)", Content.ENCODED, ["batch", "encoded"]),
    (r".*mask.*", Content.ONES, ["batch", "new", "total"]),
    (r".*position.*", Content.POSITIONS, ["batch", "new"]),
    (r"token_type_ids", Content.ZEROS, ["batch", "new"]),
    (r"cumulative_seq.*", Content.BOUNDS, ["bounds"]),
    (r"past_seq(uence)?_?len.*|past_key_values_length|cache_write_indices", Content.PAST_LENGTH, ["batch"]),
    (r"(total|current)_seq(uence)?_?len.*", Content.TOTAL_LENGTH, ["batch"]),
    (r"seqlens_k", Content.LAST_POSITION, ["batch"]),
    (r"block_table(_windowed)?", Content.BLOCK_TABLE, ["batch", "blocks_each"]),
    (r"attention_metadata", Content.ZEROS, []),
    (r"(num_)?logits_to_keep", Content.ONES, []),
    (r"logits_indices", Content.LAST_ROWS, ["batch"]),
    (r"cache_indirection", Content.ZEROS, ["batch", 1, "total"]),  # A greedy search has one beam.
    (r"state_update_capture_count", Content.ZEROS, ["batch"]),
    (r"state_update_active", Content.ZEROS, []),
    (r"inputs?_embeds|per_layer_inputs|hidden_states", Content.FEATURES, ["batch", "new"]),
]
"""The pattern of an input's name, what it holds, and the meanings of its open axes."""

_USUAL_BLOCK = 256
_OF_A_TRANSDUCER = ("targets", "targets_length", "lstm_hidden_state", "lstm_cell_state")
_CACHE = re.compile(r"past|cache|state|^(k|v|kv|key|value)s?[._\d]", re.IGNORECASE)
_DIRECTION = re.compile(r"past_key_values?|present_key_values?|past|present|prev|new|in(put)?|out(put)?|[\W_]")


@dataclass(frozen=True)
class StageInputs:
    model: Model
    usual: Mapping[str, tuple[int | None, ...]]
    """Shapes that the model takes. They give the open sizes that no request changes, such as a head's width."""
    genai: GenaiConfig

    def of_a_decoder(self) -> list[Port]:
        if any(role in _OF_A_TRANSDUCER for role in self._roles.values()):
            raise UsageError("this is the decoder of a transducer, whose steps follow the audio. Scan one pass instead")
        return [self._port(name) for name in self.model.inputs]

    def of_an_encoder(self) -> list[Port]:
        ports = []
        for name in self.model.inputs:
            is_float = tensor_type_of(self.model.body.declared[name]).dtype in dtypes.FLOATS
            is_mask = "mask" in self.genai.role_of(name, "encoder")
            content = Content.ONES if is_mask else Content.FEATURES if is_float else Content.TOKENS
            declared = self._declared(name)
            axes = self._usual(name)
            if not isinstance(declared[0], int):
                axes[0] = "batch"
            # The mel bins and frames of a spectrogram may be declared open, and yet have only one valid size.
            if len(declared) == 2 and not isinstance(declared[1], int):
                axes[1] = "source"
            ports.append(Port(name, content, self._dtype(name), axes))
        return ports

    @cached_property
    def _roles(self) -> dict[str, str]:
        return {name: self.genai.role_of(name) for name in self.model.inputs}

    def _port(self, name: str) -> Port:
        declared = self._declared(name)
        dtype = self._dtype(name)
        role = self._roles[name]
        if known := _by_name(role):
            ring = self._ring if role == "block_table_windowed" else 0
            return Port(name, known[0], dtype, self._axes(name, *known), block=self._block, ring=ring)
        if name in self._caches:
            return self._cache(name)
        if dtype.startswith("int") and len(declared) in (1, 2) and re.search("ids|token|^input$|^x$", role):
            axes = self._axes(name, Content.TOKENS, ["batch", "new"] if len(declared) > 1 else ["listed"])
            return Port(name, Content.TOKENS, dtype, axes)
        raise UsageError(f"it is not known what a generation loop feeds to the input {name}. Scan one pass instead")

    def _axes(self, name: str, content: Content, meanings: list[int | str]) -> list[int | str]:
        """Give each open axis of an input its meaning.

        Some inputs have further axes, such as a mask for each query or positions for each of three rotations.
        """
        declared = self._declared(name)
        axes = self._usual(name)
        is_listed = any(role.startswith("cumulative_seq") for role in self._roles.values())
        if is_listed and content in (Content.FEATURES, Content.POSITIONS):
            meanings = ["listed"] if content is Content.FEATURES else [*axes[:-1], "listed"]
        elif content is Content.ONES and "total" in meanings:
            meanings = ["batch", *["new"] * (len(declared) - 2), "total"]
        elif meanings[-1:] == ["new"] and content is not Content.FEATURES:
            meanings = [*["batch"] * (len(declared) - 1), "new"]
        for place, (dim, meaning) in enumerate(zip(declared, meanings, strict=False)):
            if not isinstance(dim, int):
                axes[place] = meaning
        return axes

    @cached_property
    def _caches(self) -> dict[str, str | None]:
        """Map each cache to the output that renews it."""
        outputs = {_DIRECTION.sub("", name.lower()): name for name in self.model.body.outputs}
        caches = {}
        for name in self.model.inputs:
            if _is_cache(self.model, name, self._roles[name]):
                stated = self.genai.outputs_for(name)
                own = [output for output in stated if output in self.model.body.outputs]
                alike = outputs.get(_DIRECTION.sub("", name.lower()))
                caches[name] = next(filter(None, (*own, alike, *stated)), None)
        return caches

    @cached_property
    def _uses(self) -> dict[str, CacheUse]:
        nodes = (node for body in self.model.body.walk() for node in body.nodes)
        return {name: use for node in nodes if (use := cache_use(node)).can_share for name in node.inputs}

    @cached_property
    def _block(self) -> int:
        paged = [self._declared(name)[1] for name in self._caches if self._uses.get(name, CacheUse()).is_paged]
        stated = self.genai.size("engine.dynamic_batching.block_size")
        return next((size for size in paged if isinstance(size, int)), stated or _USUAL_BLOCK)

    @cached_property
    def _ring(self) -> int:
        """Count the blocks that hold a chunk of the prompt and the window before it: 0 unless the config has both."""
        chunk = self.genai.chunk
        window = self.genai.size("model.decoder.sliding_window.window_size")
        return ceil((chunk + window - 1) / self._block) if chunk and window else 0

    @cached_property
    def _windowed(self) -> set[str]:
        """Name the tensors that are read together with the block table of the sliding layers."""
        tables = {name for name, role in self._roles.items() if role == "block_table_windowed"}
        nodes = (node for body in self.model.body.walk() for node in body.nodes)
        return {name for node in nodes if not tables.isdisjoint(node.inputs) for name in node.inputs}

    def _cache(self, name: str) -> Port:
        use = self._uses.get(name, CacheUse())
        axes = self._usual(name)
        port = Port(name, Content.CACHE, self._dtype(name), axes, CacheKind.STATE, self._caches[name], self._block)
        if use.is_paged:
            axes[:2] = "blocks", self._block
            if self._ring and name in self._windowed:
                return port._replace(cache_kind=CacheKind.RING, ring=self._ring)
            return port._replace(cache_kind=CacheKind.PAGED)
        declared = self._declared(name)
        free = [place for place, dim in enumerate(declared) if not isinstance(dim, int)]
        if free and (free[0] == 0 or "batch" in str(declared[free[0]]).lower()):
            batch = free.pop(0)
            axes[batch] = "batch"
            if "head" in str(declared[batch]).lower():
                raise UsageError(f"the cache {name} merges its batch with its heads, which is not supported")
        lengths = [place for place in free if not re.search("dim|size|head", str(declared[place]).lower())]
        is_cross = bool(re.search("encoder|cross", f"{name.lower()} {self._roles[name]}"))
        if lengths:
            axes[lengths[-1]] = "encoded" if is_cross else use.window or "past"
        if is_cross:
            return port._replace(cache_kind=CacheKind.CROSS)
        if use.window:
            return port._replace(cache_kind=CacheKind.SLIDING)
        if not lengths:
            return port
        is_shared = use.can_share and self.genai.may_share
        return port._replace(cache_kind=CacheKind.SHARED if is_shared else CacheKind.COPIED)

    def _declared(self, name: str) -> Declared:
        declared = declared_dims(self.model.body.declared[name])
        if declared is None:
            raise UsageError(f"the file gives no shape for the input {name}. Export the model with its shapes")
        return declared

    def _usual(self, name: str) -> list[int | str]:
        return [size or 1 for size in self.usual[name]]

    def _dtype(self, name: str) -> str:
        dtype = tensor_type_of(self.model.body.declared[name]).dtype
        if dtype not in dtypes.BITS:
            raise UsageError(f"the input {name} is not a tensor of numbers")
        return str(helper.tensor_dtype_to_np_dtype(dtype))


def _by_name(role: str) -> tuple[Content, list[int | str]] | None:
    return next(((content, axes) for pattern, content, axes in _BY_NAME if re.fullmatch(pattern, role)), None)


def _is_cache(model: Model, name: str, role: str) -> bool:
    rank = len(declared_dims(model.body.declared[name]) or ())
    return bool(_CACHE.search(role)) and not _by_name(role) and (rank > 2 or role == "rnn_states_prev")


def has_cache(model: Model, genai: GenaiConfig) -> bool:
    roles = {name: genai.role_of(name) for name in model.inputs}
    return any(_is_cache(model, name, role) and "hidden" not in role for name, role in roles.items())
