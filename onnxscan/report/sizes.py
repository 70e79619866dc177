"""What a report says of input sizes."""

from collections.abc import Mapping

from onnxscan.support.part import Part, part


@part
class Suggestion(Part):
    """Other sizes than the assumed ones, which the model's metadata or a config file names."""

    dims: Mapping[str, int]
    source: str


@part
class ValidSizes(Part):
    """The minimum, and every `step` from there on."""

    minimum: int
    maximum: int | None
    step: int
    remainders: tuple[int, ...] = ()
    """Where several sizes in each step are valid, all their remainders after division by it."""

    def __contains__(self, size: int) -> bool:
        in_pattern = size % self.step in (self.remainders or (self.minimum % self.step,))
        return in_pattern and self.minimum <= size and (self.maximum is None or size <= self.maximum)


@part
class Seams(Part):
    """A small volume in tiles, held against the same in one pass."""

    volume: tuple[int, ...]
    tile: tuple[int, ...]
    error: float | None
    """The distance of the first output, as `precision` gives it. None if it is not finite."""
    changed_share: float | None
    """Of the positions, those whose best class is another. None if the output has one channel."""


@part
class Tiling(Part):
    """Each tuple has an entry for each spatial axis of the input, in its positions."""

    tile: tuple[int, ...]
    """The size that was asked for, rounded up to the alignment."""
    halo: tuple[int, ...]
    """What a tile needs on each side. A multiple of the alignment."""
    align: tuple[int, ...]
    """A tile must start at a multiple of this."""
    exact: bool
    """Whether tiles then give what the whole input gives."""
    reason: str | None
    """Why they do not."""
    volume: tuple[int, ...] | None = None
    padded_volume: tuple[int, ...] | None = None
    """Rounded up to the alignment. This and the next five are None without a volume."""
    tiles: int | None = None
    largest_input: tuple[int, ...] | None = None
    work_ratio: float | None = None
    """The FLOPs of all tiles over those of one pass."""
    total_ms: float | None = None
    total_range_ms: tuple[float, float] | None = None
    seams: Seams | None = None
