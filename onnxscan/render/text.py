"""Numbers, shapes and names as text. A name from a model is never allowed to act as anything but text."""

import re
import shutil
import sys
import textwrap
from collections.abc import Mapping, Sequence

from onnxscan.report.figure import Unit

_NARROW = re.compile("[ -~─…≥≤×–]*")
"""What our own tables hold. The widths of all other characters take a while to load."""


def safe(name: str) -> str:
    """Spell out control characters, so that a name can neither steer a terminal nor break a line."""
    return name if name.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in name)


def markdown_safe(text: str) -> str:
    escaped = re.sub(r"[\\`*\[\]|~$#!@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", r"\\\g<0>", safe(text))
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def spreadsheet_safe(text: str) -> str:
    """A leading apostrophe keeps a spreadsheet from taking the cell for a formula."""
    text = safe(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def cells(text: str) -> int:
    """The width of text in a terminal."""
    if text.isascii() or _NARROW.fullmatch(text):
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def shape_text(shape: Sequence[int | None] | None) -> str:
    if shape is None:
        return "?"
    return "x".join("?" if size is None else str(size) for size in shape) or "scalar"


def scaled(count: float, unit: str = "", gap: str = " ") -> str:
    """15470264320 as `15.47 G`, followed by the unit."""
    for power, prefix in enumerate(("", "k", "M", "G", "T", "P", "E", "Z", "Y")):
        if abs(count) < 999.995 * 1000**power:
            return (f"{count / 1000**power:.2f}{gap}{prefix}{unit}" if power else f"{count:g}{gap}{unit}").rstrip()
    return f"{count:.2e}{gap}{unit}".rstrip() if abs(count) < 1e300 else f"over 1e300{gap}{unit}".rstrip()


def byte_size(count: float) -> str:
    for power, unit in enumerate(("B", "KiB", "MiB", "GiB", "TiB", "PiB")):
        if abs(count) < 1023.995 * 1024**power:
            return f"{count / 1024**power:.2f} {unit}" if power else f"{count:g} B"
    return scaled(count, "B")


def size_or_unknown(count: int | None) -> str:
    return "unknown" if count is None else byte_size(count)


def milliseconds(time: float) -> str:
    """To about three digits, in seconds once that reads better."""
    if time >= 10_000:
        return f"{time / 1000:,.1f} s"
    return f"{time:,.0f} ms" if time >= 100 else f"{time:.3g} ms" if time >= 0.001 else f"{time:.6f} ms"


def amount(value: float, unit: Unit, gap: str = " ") -> str:
    """A figure in a few characters. `gap` stands between a count and its prefix."""
    match unit:
        case Unit.COUNT:
            return scaled(value, gap=gap)
        case Unit.BYTES:
            return byte_size(value)
        case Unit.SHARE:
            return f"{100 * value:.2g}%" if 0 < value < 0.01 else f"{value:.1%}"
        case Unit.MILLISECONDS:
            return f"{value:,.2f} ms"
    return str(value)


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def first_few(names: Sequence[str], most: int) -> str:
    listed = ", ".join(names[:most])
    return f"{listed} and {len(names) - most:,} more" if len(names) > most else listed


def at_sizes(runs: Sequence[Mapping[str, int]]) -> str:
    """Such as "batch 1 and 2, length 128 and 64"."""
    sizes = {name: list(dict.fromkeys(str(run[name]) for run in runs if name in run)) for run in runs for name in run}
    return ", ".join(f"{name} {' and '.join(own)}" for name, own in sizes.items())


def percent(part: float, whole: float) -> str:
    return f"{part / whole:.1%}" if whole else "-"


def terminal_width() -> int | None:
    """The width to fit, from COLUMNS or the terminal. A pipe has none."""
    return shutil.get_terminal_size((80 if sys.stdout.isatty() else 0, 0)).columns or None


def wrap(text: str, width: int | None) -> list[str]:
    if width is None:
        return [text]
    width = max(4, width // 2 if cells(text) > len(text) else width)  # Some characters take two cells.
    return textwrap.wrap(text, width, subsequent_indent="  ", break_on_hyphens=False)


def cut(text: str, room: int | None, end: bool) -> str:
    """Shorten text at its end, or at its start."""
    if room is None or cells(text) <= room:
        return text
    room = max(room, 2)
    text = text[: room - 1] if end else text[1 - room :]
    while cells(text) >= room:
        text = text[:-1] if end else text[1:]
    return text + "…" if end else "…" + text
