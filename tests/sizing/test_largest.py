from itertools import accumulate

from hypothesis import given
from hypothesis import strategies as st

from onnxscan.report.sizes import ValidSizes
from onnxscan.sizing.largest import Trend, largest_that_fits

RISES = st.lists(st.sampled_from([0, 0, 1, 5, 400]), min_size=1, max_size=200)


@given(RISES, st.integers(0, 5000), st.none() | st.integers(1, 250), st.sampled_from([(1, ()), (3, ()), (4, (1, 2))]))
def test_the_search_agrees_with_trying_all_valid_sizes(rises, capacity, start, pattern):
    step, remainders = pattern
    needed = dict(enumerate(accumulate(rises), 1))
    sizes = [size for size in needed if size % step in (remainders or [1 % step])]
    valid = ValidSizes(minimum=1, maximum=len(rises), step=step, remainders=remainders)
    trend = start and Trend(needed.__getitem__, capacity, start)
    found = largest_that_fits(lambda size: needed[size] <= capacity, valid, trend)
    assert found.size == max((size for size in sizes if needed[size] <= capacity), default=None)
    assert found.next_size == min((size for size in sizes if needed[size] > capacity), default=None)
