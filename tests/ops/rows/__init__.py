"""At least one row for each operator. A new operator takes one more row in its family."""

from tests.ops.rows import (
    attention,
    classical,
    control,
    convolution,
    elementwise,
    linear,
    movement,
    norm,
    pool,
    quantisation,
    recurrent,
    reduction,
    sampling,
    signal,
)

FAMILIES = (
    attention,
    classical,
    control,
    convolution,
    elementwise,
    linear,
    movement,
    norm,
    pool,
    quantisation,
    recurrent,
    reduction,
    sampling,
    signal,
)
ALL_ROWS = [row for family in FAMILIES for row in family.ROWS]
