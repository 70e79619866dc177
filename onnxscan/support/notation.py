"""Shapes, dimensions and counts as people type them."""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress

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
    for names, sizes in _dimensions(texts):
        if len(sizes) > 1:
            raise UsageError(
                f"cannot read several sizes for {names[0]}. Write one, as in batch=8, or use onnxscan sweep"
            )
        for name in names:
            if dims.setdefault(name, sizes[0]) != sizes[0]:
                raise UsageError(f"two values are given for the dimension {name}. Drop one")
    return dims or None


def parse_dim_lists(texts: Iterable[str]) -> dict[tuple[str, ...], list[int]]:
    lists: dict[tuple[str, ...], list[int]] = {}
    for names, sizes in _dimensions(texts):
        lists.setdefault(names, []).extend(sizes)
    return lists


def _dimensions(texts: Iterable[str]) -> Iterator[tuple[tuple[str, ...], list[int]]]:
    """`batch=8`, `height,width=224,320`, or several of these with commas between them."""
    size = r"\s*[0-9]{1,18}\s*"
    for text in texts:
        rest = text
        while rest or rest is text:
            match = re.match(rf"([^=]+?)[=:]\s*\[?({size}(?:,{size})*)\]?\s*(?:,|$)", rest)
            if not match or re.search(r",0[0-9]", match[2]):  # The second would be the tail of 16,000.
                example = "as in batch=8, or for a sweep batch=1,8"
                raise UsageError(f"cannot read the dimension '{rest}'. Write a name and a whole number, {example}")
            yield tuple(name.strip() for name in match[1].split(",")), list(map(int, match[2].split(",")))
            rest = rest[match.end() :]


def parse_values(texts: Iterable[str]) -> dict[str, list[float]] | None:
    """`sr=16000`, `use_cache_branch=true` or `sizes=[480, 640]`. One text may hold several, as in `a=1,b=2`."""
    values: dict[str, list[float]] = {}
    for text in texts:
        for part in re.split(r",(?=[^,=]+=)", text):
            name, _, written = (piece.strip() for piece in part.rpartition("="))
            if not name:
                raise UsageError(f"cannot read the value '{part}'. Write a name and a value, as in sr=16000")
            numbers = [parse_number(word, name) for word in written.strip("[]() ").split(",")]
            if values.setdefault(name, numbers) != numbers:
                raise UsageError(f"two values are given for {name}. Drop one")
    return values or None


def parse_number(text: str, name: str) -> float:
    word = text.strip().lower()
    if word in ("true", "false"):
        return word == "true"
    if re.fullmatch(r"0[0-9]+", word):  # The tail of 16,000.
        raise UsageError(f"cannot read '{word}' in the value of {name}. Commas part values, so write 16000 without one")
    for kind in (int, float):
        with suppress(ValueError):
            return kind(word)
    raise UsageError(f"cannot read '{text}' as a value of {name}. Write a number, true or false")


def parse_settings(texts: Iterable[str]) -> dict[str, object]:
    settings: dict[str, object] = {}
    for text in texts:
        key, equals, value = (part.strip() for part in text.partition("="))
        if not (key and equals and value):
            raise UsageError(f"cannot read the option '{text}'. Write it as in arena_extend_strategy=kSameAsRequested")
        settings[key] = parse_count(value, key, in_bytes=True) if key == "gpu_mem_limit" else value
    return settings


_PREFIXES = {"": 0, "k": 1, "m": 2, "g": 3, "t": 4, "p": 5, "e": 6}
_NUMBER = r"([0-9]{1,3}(?:[, ][0-9]{3})+(?:\.[0-9]+)?|(?:[0-9][0-9_]*\.?[0-9]*|\.[0-9]+)(?:e\+?[0-9]{1,2})?)"


def parse_count(given: object, what: str, in_bytes: bool = False) -> int:
    """`1281167`, `1,281,167`, `1.3e6`, `4.2G` or `4.2 GMACs`; in bytes also `100 MB` and `100 MiB`."""
    from fractions import Fraction

    unit = r"(i?)(?:b|bytes?)?" if in_bytes else r"()\s*(?:macs?|flops?|dmas?|params?|parameters|samples?)?"
    text = " ".join(str(given).lower().split()).removesuffix(".0")
    if not in_bytes:
        text = re.sub(r"(?<=[0-9 ])bn?$", "g", text)  # Billions, as model sizes are given.
    match = re.fullmatch(rf"{_NUMBER} ?([kmgtpe]?){unit}", text)
    if not match or isinstance(given, bool) or (match[3] and not match[2]):
        example = "100 MiB or 1.5 GB" if in_bytes else "1200000, 1.2e6 or 1.2M"
        raise UsageError(f"cannot read '{given}' as {what}. Write it like {example}, with a point for decimals")
    written, meant = (re.search(r"mac|flop|dma|param|sample", words) for words in (text, what))
    if written and meant and written[0] != meant[0]:
        raise UsageError(f"'{given}' is in the unit of another figure than {what}. Change the unit or the key")
    if match[2] and re.fullmatch(r"[0-9]+,[0-9]{3}", match[1]):
        raise UsageError(f"'{given}' for {what} is ambiguous. Drop the comma, or write a point for decimals")
    count = Fraction(re.sub(r"[,_ ]", "", match[1])) * (1024 if match[3] else 1000) ** _PREFIXES[match[2]]
    if count.denominator != 1 and not match[2]:
        raise UsageError(f"{what} cannot be the fraction {given}. Add its prefix, as in {given}M, or drop the point")
    return int(count)


def parse_milliseconds(given: object, what: str) -> float:
    """`20`, `20 ms`, `0.5 s` or `500 us`."""
    match = re.fullmatch(r"([0-9]*\.?[0-9]+(?:e[-+]?[0-9]+)?) ?(ms|s|sec|us|µs|)", str(given).strip().lower())
    if not match or not 0 < float(match[1]) < 1e12:
        raise UsageError(f"cannot read '{given}' as {what}. Write it like 20 ms or 1.5 s, with a point for decimals")
    return float(match[1]) * {"": 1, "ms": 1, "s": 1000, "sec": 1000}.get(match[2], 0.001)


def parse_share(given: object, what: str, may_be_zero: bool = False) -> float:
    """`1%` or `0.01`. A bare 5 might mean 5% or 500%, so it is refused."""
    match = re.fullmatch(r"\+?([0-9]*\.?[0-9]+(?:e[-+]?[0-9]+)?) ?(%?)", str(given).strip().lower())
    if not match or float(match[1]) >= (1e6 if match[2] else 1) or not (float(match[1]) or may_be_zero):
        share = "a share" if may_be_zero else "a share above 0"
        raise UsageError(f"cannot read '{given}' as {what}. Write {share}, such as 5% or 0.05")
    return round(float(match[1]) / 100, 15) if match[2] else float(match[1])


_SHORT_TYPES = {"fp16": "float16", "f16": "float16", "half": "float16", "bf16": "bfloat16", "i8": "int8"}
_SHORT_TYPES |= {"fp32": "float32", "f32": "float32", "float": "float32", "fp64": "float64", "double": "float64"}


def parse_dtype(given: object, allowed: Collection[str]) -> str:
    """`float16`, `FP16` or `half`."""
    name = _SHORT_TYPES.get(str(given).lower(), str(given).lower())
    if name not in allowed:
        raise UsageError(f"the type must be one of {', '.join(allowed)}, not {given!r}")
    return name
