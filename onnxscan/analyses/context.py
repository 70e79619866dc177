"""What a further analysis is given, and what it gives back.

The module `analyses/NAME` of an analysis has a function `analyse(context) -> AnalysisResult`. It is imported when the
analysis is asked for, so that a plain scan does not wait for any.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from onnxscan.analyses.cost import Costs
from onnxscan.analyses.parameters import OwnedWeight
from onnxscan.findings import Finding
from onnxscan.graph.ir import Graph
from onnxscan.graph.model import Node
from onnxscan.graph.weights import Array
from onnxscan.runtime.device import Device
from onnxscan.support.part import Part


class AnalysisContext(NamedTuple):
    graph: Graph
    costs: Costs
    owned_weights: list[OwnedWeight]
    device: Device
    given: Mapping[str, Array]
    """The user's values for some inputs, should the analysis run the model."""


class AnalysisResult(NamedTuple):
    """Each part is one that the analysis declares in its file under `report/`."""

    of_nodes: Mapping[Node, Part]
    of_model: Part = Part()
    diagnostics: Sequence[Finding] = ()
