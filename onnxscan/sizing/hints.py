"""Sizes that a model's metadata, the config files beside it, or the kind of its inputs point to. None is certain."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from onnxscan.graph import dtypes
from onnxscan.graph.model import Model, config_paths
from onnxscan.graph.types import declared_dims, tensor_type_of
from onnxscan.infer.given import SAMPLE_RATE, is_sample_rate


class Hint(NamedTuple):
    dims: dict[str, int]
    source: str
    """As it reads after "from"."""
    is_stated: bool = True
    """False for what only the kind of an input suggests."""
    is_the_models_own: bool = False
    """The size of the images that it was made for, which wins over our default. A mere maximum does not."""


def open_axes(model: Model, name: str) -> dict[int, str]:
    """The dimension of each open axis of an input."""
    axes = declared_dims(model.body.declared[name]) or ()
    return {axis: dim or f"{name}[{axis}]" for axis, dim in enumerate(axes) if not isinstance(dim, int)}


def hints(model: Model, assumed: Mapping[str, int]) -> list[Hint]:
    """Only for dimensions that are assumed, the most trusted first."""
    found = [*_from_metadata(model), *_from_files(model, assumed), *_from_kind(model)]
    narrowed = [hint._replace(dims={k: v for k, v in hint.dims.items() if k in assumed and v}) for hint in found]
    return [hint for hint in narrowed if hint.dims]


def _from_metadata(model: Model) -> Iterator[Hint]:
    for entry in model.proto.metadata_props:
        if entry.key == "imgsz":
            sides = [int(number) for number in re.findall(r"[0-9]{1,6}", str(entry.value))]
            yield _image(model, sides, "the metadata's imgsz")


def _from_files(model: Model, assumed: Mapping[str, int]) -> Iterator[Hint]:
    for path in config_paths(model.path) if model.path else ():
        config = read_config(path)
        for key in ("crop_size", "size", "image_size", "vision_config.image_size"):
            if key != "crop_size" or config.get("do_center_crop") is not False:
                yield _image(model, _sides(config_entry(config, key)), path.name)
        yield Hint(_audio(model, _number(config.get("sampling_rate")), surely=True), path.name)
        for key, pattern in (
            ("model.decoder.head_size", r"kv_cache_dim|head_(size|dim)"),
            ("max_source_positions", r"encoder_sequence_length"),
            ("nb_max_frames", r".*frames"),
        ):
            named = [name for name in assumed if re.fullmatch(pattern, name)]
            yield Hint(dict.fromkeys(named, _number(config_entry(config, key))), path.name)


def _from_kind(model: Model) -> Iterator[Hint]:
    has_rate = any(map(is_sample_rate, model.inputs))
    yield Hint(_audio(model, SAMPLE_RATE, surely=has_rate), "a second of audio at 16 kHz", is_stated=False)


def read_config(path: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError, RecursionError):
        if path.is_file() and isinstance(config := json.loads(path.read_bytes()), dict):
            return config
    return {}


def config_entry(config: Any, dotted: str) -> Any:
    for key in dotted.split("."):
        config = config.get(key) if isinstance(config, dict) else None
    return config


def _number(value: Any) -> int:
    """0 for anything that is no size."""
    return value if type(value) is int and 0 < value < 1 << 31 else 0


def _sides(value: Any) -> list[int]:
    if isinstance(value, dict):
        value = [value["height"], value.get("width")] if "height" in value else value.get("shortest_edge")
    return [_number(side) for side in (value if isinstance(value, list) else [value])]


def _image(model: Model, sides: list[int], source: str) -> Hint:
    """Height and width of the first input of rank 4."""
    for name in model.inputs:
        axes = declared_dims(model.body.declared[name]) or []
        if len(axes) == 4 and len(sides) in (1, 2) and "past" not in name:
            channels_last = axes[3] in (1, 3, 4) and axes[1] not in (1, 3, 4)
            wanted = zip((1, 2) if channels_last else (2, 3), (sides[0], sides[-1]), strict=True)
            dims = open_axes(model, name)
            has_colours = channels_last or axes[1] in (1, 3, 4) or not any(isinstance(x, int) for x in axes[1:])
            sizes = {dims[axis]: side for axis, side in wanted if axis in dims}
            return Hint(sizes, source, is_the_models_own=has_colours and not re.search("mask|latent", name))
    return Hint({}, source)


def _audio(model: Model, samples: int, surely: bool) -> dict[str, int]:
    """The last axis of a first input that holds floats, and by its names or by other evidence a waveform."""
    for name in model.inputs[:1]:
        declared = model.body.declared[name]
        axes = declared_dims(declared) or []
        last = open_axes(model, name).get(len(axes) - 1)
        is_waveform = len(axes) < 3 or (len(axes) == 3 and axes[1] in (1, 2))
        named = re.search(r"audio|wav|sample|speech|signal|pcm|input_values", f"{name} {last}".lower())
        if last and is_waveform and tensor_type_of(declared).dtype in dtypes.FLOATS and (surely or named):
            return {last: samples}
    return {}
