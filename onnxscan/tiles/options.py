"""What the user asks of a tiled run."""

from math import prod
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from onnxscan.errors import UsageError
from onnxscan.support.arguments import Extent
from onnxscan.support.notation import parse_shape

_MOST_POSITIONS = 10**15


class TileOptions(NamedTuple):
    tile: tuple[int, ...] | None
    volume: tuple[int, ...] | None
    halo: tuple[int, ...] | None

    def for_axes(self, count: int) -> "TileOptions":
        for name, sizes in self._asdict().items():
            if sizes and len(sizes) not in (1, count):
                raise UsageError(f"the {name} has {len(sizes)} sizes, and the input has {count} spatial axes")
        options = TileOptions(*(sizes and (sizes * count)[:count] for sizes in self))
        if prod(options.volume or ()) > _MOST_POSITIONS:
            raise UsageError(f"a volume may have up to {_MOST_POSITIONS:.0e} positions. Plan one part of it at a time")
        return options


def tile_options(tile: Extent | None, volume: Extent | None, halo: Extent | None) -> TileOptions | None:
    if tile is None and volume is None:
        if halo is not None:
            raise UsageError("--halo is for tiles. Add --tile, or --volume")
        return None
    return TileOptions(_sizes(tile, "tile", 1), _sizes(volume, "volume", 1), _sizes(halo, "halo", 0))


def _sizes(given: Any, what: str, least: int) -> tuple[int, ...] | None:
    if given is None:
        return None
    sizes: Any = parse_shape(given) if isinstance(given, str) else np.ravel(np.array(given, object)).tolist()
    if not sizes or any(
        isinstance(x, bool) or not isinstance(x, Integral) or not least <= int(x) < 1 << 31 for x in sizes
    ):
        raise UsageError(
            f"the size of a {what} must be a whole number from {least} up, or one for each axis, not {given!r}"
        )
    return tuple(int(size) for size in sizes)
