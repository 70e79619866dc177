"""The table of codes. The gravest comes first, and findings are listed in this order."""

from enum import Enum, auto
from typing import NamedTuple

ERROR = "error"
"""The model cannot be used, a gate is broken, or the question that was asked got no answer."""
WARNING = "warning"
"""It works, but badly, or a figure is only a bound."""
NOTE = "note"
"""It is worth knowing."""


class Topic(Enum):
    """What a finding is about. That decides which commands give it."""

    MODEL = auto()
    """`check` and `audit` give these alike, from the functions in `checks/`."""
    COUNTING = auto()
    """An audit takes these over from its scan."""
    AUDIT = auto()
    OTHER = auto()
    """Neither `check` nor `audit` gives these."""


class Need(Enum):
    """What a finding cannot arise without, as a message words it."""

    PLACEMENT = "a --target with a GPU, and an engine that can leave nodes to the CPU"
    CAPACITY = "a --target whose memory is known"
    TRIAL = "the real runtime, which --no-run leaves out"
    BASELINE = "a --baseline"
    COMPARISON = "--against or a --baseline"
    TIMES = "--max-slowdown"
    BUDGET = "a --config with a budget for one of these models"
    RUN = "--run or a --sample"
    MEASURE = "--measure"
    SPARSITY = "--sparsity"


class Code(NamedTuple):
    severity: str
    topic: Topic
    needs: Need | None = None


CODES = {
    "scan_failed": Code(ERROR, Topic.AUDIT),
    "missing_model": Code(ERROR, Topic.AUDIT, Need.BASELINE),
    "does_not_load": Code(ERROR, Topic.MODEL),
    "does_not_run": Code(ERROR, Topic.MODEL),
    "weights_missing": Code(ERROR, Topic.MODEL),
    "nan_weights": Code(ERROR, Topic.MODEL),
    "training_mode": Code(ERROR, Topic.MODEL),
    "constant_output": Code(ERROR, Topic.MODEL),
    "baked_size": Code(ERROR, Topic.MODEL),
    "does_not_fit": Code(ERROR, Topic.MODEL, Need.CAPACITY),
    "run_failed": Code(ERROR, Topic.COUNTING, Need.RUN),
    "measure_failed": Code(ERROR, Topic.COUNTING, Need.MEASURE),
    "interface_changed": Code(ERROR, Topic.AUDIT, Need.BASELINE),
    "not_compared": Code(ERROR, Topic.AUDIT, Need.COMPARISON),
    "not_checked": Code(ERROR, Topic.MODEL),
    "over_budget": Code(ERROR, Topic.AUDIT, Need.BUDGET),
    "regression": Code(ERROR, Topic.AUDIT, Need.BASELINE),
    "outputs_differ": Code(ERROR, Topic.OTHER),
    "not_safe": Code(ERROR, Topic.OTHER),
    "not_fixed": Code(ERROR, Topic.OTHER),
    "not_written": Code(ERROR, Topic.OTHER),
    "cpu_fallback": Code(WARNING, Topic.MODEL, Need.PLACEMENT),
    "may_not_fit": Code(WARNING, Topic.MODEL, Need.CAPACITY),
    "invalid_graph": Code(WARNING, Topic.MODEL),
    "denormal_weights": Code(WARNING, Topic.MODEL),
    "shape_mismatch": Code(WARNING, Topic.COUNTING),
    "beyond_table": Code(WARNING, Topic.COUNTING),
    "no_cost_rule": Code(WARNING, Topic.COUNTING),
    "unknown_shape": Code(WARNING, Topic.COUNTING),
    "unknown_trip_count": Code(WARNING, Topic.COUNTING),
    "open_generation": Code(WARNING, Topic.COUNTING),
    "lower_bound": Code(WARNING, Topic.AUDIT),
    "other_device": Code(WARNING, Topic.AUDIT, Need.TIMES),
    "unused_budget": Code(WARNING, Topic.AUDIT, Need.BUDGET),
    "non_finite_weights": Code(WARNING, Topic.OTHER),
    "part_missing": Code(WARNING, Topic.OTHER),
    "work_left_out": Code(WARNING, Topic.OTHER),
    "no_encoder": Code(WARNING, Topic.OTHER),
    "unknown_receptive_field": Code(WARNING, Topic.OTHER),
    "unknown_tiling": Code(WARNING, Topic.OTHER),
    "not_in_baseline": Code(NOTE, Topic.AUDIT, Need.BASELINE),
    "other_sizes": Code(NOTE, Topic.AUDIT, Need.BASELINE),
    "not_run": Code(NOTE, Topic.MODEL, Need.TRIAL),
    "fails_on_some_data": Code(NOTE, Topic.MODEL),
    "random_output": Code(NOTE, Topic.MODEL),
    "weights_not_read": Code(NOTE, Topic.MODEL),
    "fixed_size": Code(NOTE, Topic.MODEL),
    "batch_overridden": Code(NOTE, Topic.MODEL),
    "stale_shapes": Code(NOTE, Topic.MODEL),
    "unused_initializers": Code(NOTE, Topic.MODEL),
    "duplicate_weights": Code(NOTE, Topic.MODEL),
    "float64_tensors": Code(NOTE, Topic.MODEL),
    "worst_case_branch": Code(NOTE, Topic.COUNTING),
    "worst_case_lengths": Code(NOTE, Topic.COUNTING),
    "weights_as_inputs": Code(NOTE, Topic.COUNTING),
    "generated_weights": Code(NOTE, Topic.COUNTING),
    "from_run": Code(NOTE, Topic.COUNTING, Need.RUN),
    "seeded_value": Code(NOTE, Topic.COUNTING, Need.RUN),
    "shape_contradiction": Code(NOTE, Topic.COUNTING, Need.RUN),
    "unknown_sparsity": Code(NOTE, Topic.COUNTING, Need.SPARSITY),
    "constant_products": Code(NOTE, Topic.OTHER),
    "traced": Code(NOTE, Topic.OTHER),
    "cuda_unavailable": Code(NOTE, Topic.OTHER),
    "no_spatial_input": Code(NOTE, Topic.OTHER),
    "field_covers_input": Code(NOTE, Topic.OTHER),
    "branches_off_centre": Code(NOTE, Topic.OTHER),
    "draft_left_out": Code(NOTE, Topic.OTHER),
    "tied_weights": Code(NOTE, Topic.OTHER),
}
