"""What this machine can spare for a trial, and what a run is predicted to take."""

from typing import NamedTuple

from onnxscan.analyses.prepared import PreparedModel
from onnxscan.backends.constants import ORDINARY_HOST
from onnxscan.graph import dtypes, wire
from onnxscan.graph.ir import Graph
from onnxscan.graph.weights import Stored
from onnxscan.predict.options import PredictionOptions
from onnxscan.predict.predictor import Predictor
from onnxscan.render.text import byte_size
from onnxscan.runtime.machine import free_memory

_QUICK_SECONDS = 1
"""Sizes that nobody chose are made smaller until a run takes no longer."""
_MOST_SECONDS = 30
_LOADED_BYTES_PER_SECOND = 200e6
_COPIES_WHILE_LOADING = 2
_PROCESS_BYTES = 200 << 20


class Demand(NamedTuple):
    nbytes: int
    seconds: float


class Budget:
    def __init__(self, prepared: PreparedModel, timeout: float | None, processes: int) -> None:
        """Share half of the free memory among the `processes` that may try a model at the same time."""
        self._prepared = prepared
        self._predictor = Predictor(PredictionOptions(ORDINARY_HOST, "float32"))
        self._demands: dict[Graph, Demand] = {}
        free = free_memory()
        self._most = Demand(free // 2 // processes, max(_MOST_SECONDS, (timeout or 0) / 2))
        self.hard_limit = free * 4 // 5 // processes + _PROCESS_BYTES
        """A child that takes more is stopped, as when the data decide a size."""
        self.lacked_memory = self.lacked_time = False

    def is_quick(self, graph: Graph) -> bool:
        demand = self._demand(graph)
        return demand.seconds <= _QUICK_SECONDS and demand.nbytes <= self._most.nbytes

    def against_a_run(self, graph: Graph) -> str | None:
        """Tell why the graph is not to be run here, if there is a reason."""
        return self._against(self._demand(graph))

    def against_a_session(self, maps_weights: bool = False) -> str | None:
        """Tell why no session is to be started.

        One that `maps_weights` leaves those in a file of their own on the disk.
        """
        stored = [each for each in self._prepared.model.stored() if each.dtype in dtypes.BITS]
        nbytes = sum(each.nbytes for each in stored if not (maps_weights and _has_a_file_of_its_own(each)))
        return self._against(Demand(_COPIES_WHILE_LOADING * nbytes, nbytes / _LOADED_BYTES_PER_SECOND))

    def _against(self, demand: Demand) -> str | None:
        if demand.nbytes > self._most.nbytes:
            self.lacked_memory = True
            return f"it is predicted to take {byte_size(demand.nbytes)}, which is more than this machine can spare"
        if demand.seconds > self._most.seconds:
            self.lacked_time = True
            enough = 2 * demand.seconds + 1
            return f"it is predicted to take {demand.seconds:,.0f} s, which --timeout {enough:.0f} would allow"
        return None

    def _demand(self, graph: Graph) -> Demand:
        if graph not in self._demands:
            timing = self._predictor.timing_of(graph, self._prepared.evaluate(graph).costs)
            self._demands[graph] = Demand(self._predictor.memory_of(graph).peak, timing.seconds if timing else 0)
        return self._demands[graph]


def _has_a_file_of_its_own(stored: Stored) -> bool:
    keys = {entry.key for piece in stored.pieces for entry in piece.external_data}
    return bool(keys) and wire.EMBEDDED not in keys
