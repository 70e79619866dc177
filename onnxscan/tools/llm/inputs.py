"""Tell what each input of a decoder or an encoder is for, by the names that exporters give."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from onnx import helper

from onnxscan.errors import UsageError
from onnxscan.graph import dtypes
from onnxscan.graph.model import Model
from onnxscan.graph.types import Declared, declared_dims, tensor_type_of
from onnxscan.ops.caches import CacheUse, cache_use
from onnxscan.runtime.ports import CacheKind, Content, Port

_BY_NAME: list[tuple[str, Content, list[str]]] = [
    (r"use_cache_branch", Content.HAS_PAST, []),
    (r"encoder_(attention_)?mask", Content.ONES, ["batch", "encoded"]),
    (r"encoder_(hidden_states|outputs?)", Content.ENCODED, ["batch", "encoded"]),
    (r".*mask.*", Content.ONES, ["batch", "new", "total"]),
    (r".*position.*", Content.POSITIONS, ["batch", "new"]),
    (r"token_type_ids", Content.ZEROS, ["batch", "new"]),
    (r"cumulative_seq.*", Content.BOUNDS, ["bounds"]),
    (r"past_seq(uence)?_?len.*", Content.PAST_LENGTH, ["batch"]),
    (r"total_seq(uence)?_?len.*", Content.TOTAL_LENGTH, ["batch"]),
    (r"seqlens_k", Content.LAST_POSITION, ["batch"]),
    (r"block_table", Content.BLOCK_TABLE, ["batch", "blocks_each"]),
    (r"attention_metadata", Content.ZEROS, []),
    (r"(num_)?logits_to_keep", Content.ONES, []),
    (r"inputs?_embeds", Content.FEATURES, ["batch", "new"]),
]
"""Each with the meanings of its open axes."""

_CACHE = re.compile(r"past|cache|state|^(k|v|kv|key|value)s?[._\d]", re.IGNORECASE)
_DIRECTION = re.compile(r"past_key_values?|present_key_values?|past|present|new|in(put)?|out(put)?|[\W_]")


@dataclass(frozen=True)
class Inputs:
    model: Model
    usual: Mapping[str, tuple[int | None, ...]]
    """Shapes that the model takes. They give the open sizes that no request changes, such as a head's width."""
    may_share: bool
    block: int

    def of_a_decoder(self) -> list[Port]:
        return [self._port(name) for name in self.model.inputs]

    def of_an_encoder(self) -> list[Port]:
        ports = []
        for name in self.model.inputs:
            is_float = tensor_type_of(self.model.body.declared[name]).dtype in dtypes.FLOATS
            content = Content.ONES if "mask" in name else Content.FEATURES if is_float else Content.TOKENS
            declared = self._declared(name)
            axes = self._usual(name)
            if not isinstance(declared[0], int):
                axes[0] = "batch"
            # The mel bins and frames of a spectrogram may be declared open, and yet have only one valid size.
            if len(declared) == 2 and not isinstance(declared[1], int):
                axes[1] = "source"
            ports.append(Port(name, content, self._dtype(name), axes))
        return ports

    def _port(self, name: str) -> Port:
        declared, dtype = self._declared(name), self._dtype(name)
        for pattern, content, meanings in _BY_NAME:
            if re.fullmatch(pattern, name.lower()):
                return Port(name, content, dtype, self._axes(name, meanings), block=self._block)
        if name in self._caches:
            return self._cache(name)
        if dtype.startswith("int") and len(declared) in (1, 2) and re.search("ids|token|^input$|^x$", name.lower()):
            return Port(name, Content.TOKENS, dtype, self._axes(name, ["batch", "new"] if declared[1:] else ["listed"]))
        raise UsageError(f"it is not known what a generation loop feeds to the input {name}. Scan one pass instead")

    def _axes(self, name: str, meanings: list[str]) -> list[int | str]:
        """Some inputs have further axes, such as a mask for each query or positions for each of three rotations."""
        declared, axes = self._declared(name), self._usual(name)
        if "total" in meanings:
            meanings = ["batch", *["new"] * (len(declared) - 2), "total"]
        elif meanings[-1:] == ["new"] and "embed" not in name:
            meanings = (["batch"] * len(declared) + ["new"])[-len(declared) :]
        for place, (dim, meaning) in enumerate(zip(declared, meanings, strict=False)):
            if not isinstance(dim, int):
                axes[place] = meaning
        return axes

    @cached_property
    def _caches(self) -> dict[str, str | None]:
        """Each with the output that renews it."""
        outputs = {_DIRECTION.sub("", name.lower()): name for name in self.model.body.outputs}
        names = [name for name in self.model.inputs if _CACHE.search(name) and len(self._declared(name)) > 2]
        return {name: outputs.get(_DIRECTION.sub("", name.lower())) for name in names}

    @cached_property
    def _uses(self) -> dict[str, CacheUse]:
        nodes = (node for body in self.model.body.walk() for node in body.nodes)
        return {name: use for node in nodes if (use := cache_use(node)).can_share for name in node.inputs}

    @cached_property
    def _block(self) -> int:
        paged = [self._declared(name)[1] for name in self._caches if self._uses.get(name, CacheUse()).is_paged]
        return next((size for size in paged if isinstance(size, int)), self.block)

    def _cache(self, name: str) -> Port:
        use, axes = self._uses.get(name, CacheUse()), self._usual(name)
        port = Port(name, Content.CACHE, self._dtype(name), axes, CacheKind.STATE, self._caches[name], self._block)
        if use.is_paged:
            axes[:2] = "blocks", self._block
            return port._replace(cache_kind=CacheKind.PAGED)
        declared = self._declared(name)
        free = [place for place, dim in enumerate(declared) if not isinstance(dim, int)]
        if free and (free[0] == 0 or "batch" in str(declared[free[0]]).lower()):
            batch = free.pop(0)
            axes[batch] = "batch"
            if "head" in str(declared[batch]).lower():
                raise UsageError(f"the cache {name} merges its batch with its heads, which is not supported")
        lengths = [place for place in free if not re.search("dim|size|head", str(declared[place]).lower())]
        is_cross = bool(re.search("encoder|cross", name.lower()))
        if lengths:
            axes[lengths[-1]] = "encoded" if is_cross else use.window or "past"
        if is_cross:
            return port._replace(cache_kind=CacheKind.CROSS)
        if use.window:
            return port._replace(cache_kind=CacheKind.SLIDING)
        if not lengths:
            return port
        return port._replace(cache_kind=CacheKind.SHARED if use.can_share and self.may_share else CacheKind.COPIED)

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


def has_cache(model: Model) -> bool:
    return any(
        _CACHE.search(name) and "hidden" not in name and len(declared_dims(model.body.declared[name]) or ()) > 2
        for name in model.inputs
    )
