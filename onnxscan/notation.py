"""Shapes and dimensions as people type them."""

import re
from collections.abc import Iterable

from onnxscan.errors import UsageError


def parse_shape(text: str) -> tuple[int, ...]:
    """`1x3x224x224`, `1,3,224,224` or `[1, 3, 224, 224]`. A scalar is `[]` or `scalar`."""
    bare = text.strip().strip("[]()").strip().removesuffix(",")
    if text.strip() in ("[]", "()", "scalar"):
        return ()
    sizes = re.split(r"\s*[xX×,*]\s*|\s+", bare)
    if not all(re.fullmatch(r"[0-9]{1,18}", size) for size in sizes):
        raise UsageError(f"cannot read the shape '{text}'. Write whole numbers, as in 1x3x224x224")
    return tuple(map(int, sizes))


def parse_inputs(texts: Iterable[str]) -> dict[str, tuple[int, ...]] | None:
    shapes: dict[str, tuple[int, ...]] = {}
    for text in texts:
        match = re.fullmatch(r"(?s)(?:(.*)[:=])?(.*)", text)
        assert match is not None
        name, shape = (match[1] or "").strip(), parse_shape(match[2])
        if shapes.setdefault(name, shape) != shape:
            raise UsageError(f"two shapes are given for {name or 'an unnamed input'}. Write each as NAME:1x128, once")
    return shapes or None


def parse_dims(texts: Iterable[str]) -> dict[str, int] | None:
    dims: dict[str, int] = {}
    for text in texts:
        for part in re.split(r"(?<=[0-9]),(?=[^,=]+=)", text):
            match = re.fullmatch(r"\s*(.+?)\s*[=:]\s*([0-9]{1,18})\s*", part)
            if not match:
                raise UsageError(f"cannot read the dimension '{part}'. Write a name and a whole number, as in batch=8")
            if dims.setdefault(match[1], int(match[2])) != int(match[2]):
                raise UsageError(f"two values are given for the dimension {match[1]}. Drop one")
    return dims or None
