"""How much work following positions may take. docs/receptive-field.md states these limits."""

from onnxscan.graph.faults import Unknown

MOST_PHASES = 1 << 16
MOST_ENTRIES = 1 << 23
MOST_INPUTS = 128


class TooMany(Unknown):
    """The positions could be followed, but that would pass a limit. The message says which."""


def check_phases(count: int) -> None:
    if count > MOST_PHASES:
        raise TooMany(f"its window has more than {MOST_PHASES:,} phases or taps")


def check_entries(count: int) -> None:
    if count > MOST_ENTRIES:
        raise TooMany(f"that would take a table of more than {MOST_ENTRIES:,} positions")
