"""Bounds that keep a damaged or hostile file from taking the machine. All are far above real models."""

MAX_NODES = 2_000_000
"""Nodes in a model, with local functions expanded."""

MAX_GRAPH_DEPTH = 30
"""Subgraphs inside subgraphs. Protobuf itself stops just above this."""

MAX_CALL_DEPTH = 100
"""Local functions and subgraphs inside each other."""

MAX_RANK = 64
"""Axes of one tensor."""

MAX_EVALUATED = 1 << 20
"""Elements in one tensor that is computed because a shape depends on its values."""

MAX_EVALUATED_TOGETHER = 1 << 24
"""Elements in all the tensors that are computed to get at one value."""

MAX_UNROLLED = 100_000
"""Node visits spent on loops whose passes must be followed one by one."""

MAX_SEQUENCE = 100_000
"""Tensors in a sequence whose shapes are kept one by one."""

MAX_GIVEN = 64
"""Elements of an input whose value is given, and of each tensor that is computed from it."""

MAX_COURSES = 64
"""Choices of branches that are tried, to find how large each figure can get where conditions are unknown."""

MAX_SEARCHED = 600_000
"""Node visits spent on looking for default sizes that a model takes."""
