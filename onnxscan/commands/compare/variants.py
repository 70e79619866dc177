"""Further inputs for two sides that agree on the first ones."""

from collections.abc import Iterator

from onnxscan.commands.compare.arrays import match
from onnxscan.commands.compare.sides import OnnxSide
from onnxscan.infer.given import flag_settings
from onnxscan.runtime.feeds import flags_in_words, has_flags, padded, with_flags


def other_inputs(main: OnnxSide, other: object) -> Iterator[str]:
    """Gives each to both sides in turn, and says how it differs. Only what was seeded is changed.

    A model that ignores a mask agrees with one that uses it, for as long as that is all ones.
    """
    first, given = main.feeds, main.case.given
    variants = {"with padded masks": padded(first, given)}
    for flags in flag_settings(main.graph, given):
        variants[flags_in_words(flags)] = None if has_flags(first, flags) else with_flags(first, flags)
    for change, feeds in variants.items():
        if feeds is None:
            continue
        main.feeds = feeds
        if isinstance(other, OnnxSide):
            names = {str(pair.other_name): str(pair.name) for pair in match(main.model.inputs, other.model.inputs)}
            other.feeds = {name: feeds[names[name]].astype(array.dtype) for name, array in other.feeds.items()}
        yield change
