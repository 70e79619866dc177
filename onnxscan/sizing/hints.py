"""Sizes that a model's metadata, the config files beside it, or the kind of its inputs point to. None is certain."""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from onnxscan.graph import dtypes
from onnxscan.graph.model import Model, config_paths
from onnxscan.graph.types import declared_dims, tensor_type_of
from onnxscan.infer.given import SAMPLE_RATE, is_sample_rate

_IMAGE_SIZE_KEYS = (
    "crop_size",
    "pad_size",
    "size",
    "image_size",
    "vision_config.image_size",
    "pretrained_cfg.input_size",
)
_LONGEST_SIDE = 16_384
"""A larger number under the key of an edge is a count of pixels, as in the configs of Qwen-VL."""
_NO_IMAGE = r"past|cache|latent|embed|hidden|feature"
"""Words in the names of inputs that have the rank of an image, but hold none."""


class Hint(NamedTuple):
    dims: dict[str, int]
    source: str
    """Where the sizes come from, worded to follow "from"."""
    is_stated: bool = True
    """False for what only the kind of an input suggests."""
    is_the_models_own: bool = False
    """Whether the model was made for images of this size, which then wins over our default. A mere maximum does not."""


def open_axes(model: Model, name: str) -> dict[int, str]:
    """Name the dimension of each open axis of an input."""
    axes = declared_dims(model.body.declared[name]) or ()
    return {axis: dim or f"{name}[{axis}]" for axis, dim in enumerate(axes) if not isinstance(dim, int)}


def hints(model: Model, assumed: Mapping[str, int]) -> list[Hint]:
    """Collect the hints for the assumed dimensions, the most trusted first."""
    found = [*_from_metadata(model, assumed), *_from_files(model, assumed), *_from_kind(model)]
    narrowed = [hint._replace(dims={k: v for k, v in hint.dims.items() if k in assumed and v}) for hint in found]
    return [hint for hint in narrowed if hint.dims]


def _from_metadata(model: Model, assumed: Mapping[str, int]) -> Iterator[Hint]:
    """Read `imgsz`, whose value is whatever Python printed, such as `[640, 640]`, `640.0` or `np.int64(640)`."""
    for entry in model.proto.metadata_props:
        if entry.key == "imgsz":
            sides = [int(number) for number in re.findall(r"(?<![\w.])[0-9]{1,6}", str(entry.value))]
            yield _image(model, assumed, sides, "the metadata's imgsz", channels=None)


def _from_files(model: Model, assumed: Mapping[str, int]) -> Iterator[Hint]:
    if not model.path:
        return
    for path in config_paths(model.path):
        config = read_config(path)
        channels = (1, 3, _number(config.get("num_channels")))
        for key in _IMAGE_SIZE_KEYS:
            if key != "crop_size" or config.get("do_center_crop", True):
                yield _image(model, assumed, _sides(config_entry(config, key)), path.name, channels)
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
    """Read a size from a config. Anything that is no size gives 0."""
    return value if type(value) is int and 0 < value < 1 << 31 else 0


def _sides(value: Any) -> list[int]:
    if isinstance(value, dict):
        if _number(value.get("longest_edge")) > _LONGEST_SIDE:
            return []
        value = [value["height"], value.get("width")] if "height" in value else value.get("shortest_edge")
    return [_number(side) for side in (value if isinstance(value, list) else [value])]


def _image(
    model: Model, assumed: Mapping[str, int], sides: list[int], source: str, channels: Collection[int] | None
) -> Hint:
    """Suggest the height and width of each input that holds images, or else of the first one of rank 4.

    A config file may be about another part of a pipeline, so it speaks only for inputs with so many `channels`.
    """
    sides = sides[1:] if len(sides) == 3 and sides[0] <= 4 else sides
    if len(sides) not in (1, 2) or max(sides) > _LONGEST_SIDE:
        return Hint({}, source)
    layouts = {name: layout for name in model.inputs if (layout := _layout_of(model, name, assumed))}
    images = [name for name in layouts if not re.search(_NO_IMAGE, name.lower())]
    is_its_own = any(
        (channels is None or layouts[name].channels in channels) and not re.search(r"mask(?!ed)", name.lower())
        for name in images
    )
    sized = images if is_its_own else [name for name in layouts if "past" not in name][:1]
    sizes: dict[str, int] = {}
    for name in sized:
        dims = open_axes(model, name)
        wanted = zip(layouts[name].sides, (sides[0], sides[-1]), strict=True)
        sizes |= {dims[axis]: side for axis, side in wanted if axis in dims}
    return Hint(sizes, source, is_the_models_own=is_its_own)


class _ImageLayout(NamedTuple):
    sides: tuple[int, int]
    """The axes of the height and the width."""
    channels: int | None


def _layout_of(model: Model, name: str, assumed: Mapping[str, int]) -> _ImageLayout | None:
    """Find an input's sides and channels. Rank 3 or 5 is taken for an image or a video only with three colours."""
    axes = declared_dims(model.body.declared[name]) or []
    dims = open_axes(model, name)
    rank = len(axes)
    sizes = [dim if isinstance(dim, int) else assumed.get(dims[axis]) for axis, dim in enumerate(axes)]
    if rank not in (3, 4, 5) or (rank == 3 and not re.search(r"im(a?g)|pixel|^(x|input)$", name.lower())):
        return None
    if sizes[-1] in (1, 3, 4) and axes[-3] not in (1, 3, 4):
        layout = _ImageLayout((rank - 3, rank - 2), min(sizes[-1] or 3, 3))  # A fourth is the opacity.
    else:
        layout = _ImageLayout((rank - 2, rank - 1), 3 if rank == 5 and sizes[1] == 3 else sizes[-3])
    return layout if rank == 4 or layout.channels == 3 else None


def _audio(model: Model, samples: int, surely: bool) -> dict[str, int]:
    """Size the last axis of the first input, if it holds floats and its names or other evidence show a waveform."""
    if not model.inputs:
        return {}
    name = model.inputs[0]
    declared = model.body.declared[name]
    axes = declared_dims(declared) or []
    last = open_axes(model, name).get(len(axes) - 1)
    is_waveform = len(axes) < 3 or (len(axes) == 3 and axes[1] in (1, 2))
    named = re.search(r"audio|wav|sample|speech|signal|pcm|input_values", f"{name} {last}".lower())
    if last and is_waveform and tensor_type_of(declared).dtype in dtypes.FLOATS and (surely or named):
        return {last: samples}
    return {}
