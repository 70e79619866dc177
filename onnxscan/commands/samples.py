"""The inputs that a model is judged on: the user's or seeded ones, and variants of them that go other ways."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from onnxscan.case import Case
from onnxscan.errors import UsageError
from onnxscan.graph.weights import Array
from onnxscan.infer.given import flag_settings
from onnxscan.runtime.feeds import flags_in_words, has_flags, padded, with_flags


class Inputs(NamedTuple):
    case: Case
    feeds: dict[str, Array]
    change: str | None = None
    """For a variant of ours, which is dropped if it does not run: how it differs, as in "with cached=true"."""


def inputs_for(cases: Sequence[Case], seed: int, signed: bool = True) -> list[Inputs]:
    own = [Inputs(case, case.feeds(seed, signed, widens=True)) for case in cases]
    case, feeds, _ = own[0]
    with_padding = padded(feeds, case.given)
    variants = [Inputs(case, with_padding, "with padded masks")] if with_padding else []
    return [*own, *variants, *_other_branches(own, seed, signed)]


def _other_branches(own: Sequence[Inputs], seed: int, signed: bool) -> Iterator[Inputs]:
    """With each setting of the flags that no sample has. Seeded inputs get sizes that the branch takes."""
    case, feeds, _ = own[0]
    undecided = case.prepared.graph_at(replace(case.sizes, values={}))
    for flags in flag_settings(undecided, ()):
        if any(has_flags(each.feeds, flags) for each in own):
            continue
        change = flags_in_words(flags)
        with suppress(UsageError):
            if case.sample:
                yield Inputs(case, with_flags(feeds, flags), change)
            else:
                other = Case(case.prepared, case.request._replace(values={**case.sizes.values, **flags}))
                yield Inputs(other, other.feeds(seed, signed, widens=True), change)
