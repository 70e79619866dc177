"""What a runtime does with a model: plain frozen data."""

from collections.abc import Mapping
from dataclasses import dataclass

from onnxscan.report.predict import Placement
from onnxscan.report.serial import Judged


@dataclass(frozen=True)
class Tried:
    """The real session."""

    runtime: str
    """The installed release."""
    provider: str
    loads: bool
    has_weights: bool
    """Otherwise zeros stood in for them."""


@dataclass(frozen=True, kw_only=True)
class Check(Judged):
    model: str | None
    ir_version: int
    opsets: Mapping[str, int]
    """By domain. The default one is `ai.onnx`."""
    target: str | None
    provider: str
    """`cpu`, or `cuda` with a GPU target."""
    assumed_dims: Mapping[str, int]
    loads: Mapping[str, bool | None]
    """For each minor release of onnxruntime. None if it cannot be told."""
    refusals: Mapping[str, str]
    """For each release that does not load it, the first reason."""
    runtime: str
    """The release that the placement and the findings are for."""
    placement: Placement | None
    tried: Tried | None
    """None if the tables alone answered."""
    ran: tuple[Mapping[str, int], ...]
    """The sizes of the open dimensions in each real run that came to its end."""
    notes: tuple[str, ...]
    """What could not be checked."""
    fix_command: str | None = None
    """It applies the cures of the findings. None if none has one."""
