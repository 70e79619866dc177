"""The interface for pricing kernels: what a kernel asks of a device, and how long that takes."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from onnxscan.backends.constants import ErrorRange
from onnxscan.backends.kernels.fused_graph import DeviceKind, Kernel
from onnxscan.backends.pricing.matmuls import Matrix, matmul_class, matrix_of
from onnxscan.graph.model import Node
from onnxscan.hardware.rates import KernelClass

FALLBACK = "fallback"
"""The bound of a kernel that a GPU leaves to the CPU, and of a copy between the two."""


class Loop(NamedTuple):
    """A pass over some elements. A row is a stretch of memory that it works on in one go."""

    kernel_class: KernelClass
    elements: int
    rows: int


class Launch(NamedTuple):
    """A further one that a kernel makes on a GPU. Its FLOPs are part of the kernel's, but its traffic is not."""

    elements: int
    """That it reads and writes."""
    kernel_class: KernelClass = KernelClass.ARITHMETIC
    matrix: Matrix | None = None
    flops: int = 0
    times: int = 1


class Workload(NamedTuple):
    """How a kernel does its work, each time that it runs."""

    kernel_class: KernelClass = KernelClass.ARITHMETIC
    matrix: Matrix | None = None
    loops: tuple[Loop, ...] = ()
    is_a_copy: bool = False
    """Between devices."""
    further: tuple[Launch, ...] = ()
    winograd_share: float = 1
    """Of its multiplications, the fewest that it could make do with in float32."""


class KernelCost(NamedTuple):
    """Over all the times that the kernel runs."""

    node: Node
    device: DeviceKind
    launches: int
    workload: Workload = Workload()
    dtype: int = 0
    macs: int = 0
    flops: int = 0
    traffic: int = 0
    unavoidable: int = 0
    """The traffic that no fusion could save: that of weights, and of the model's inputs and outputs."""


class KernelTime(NamedTuple):
    seconds: float
    bound: str
    """The longest of its parts: `compute`, `memory` or `launch`. Or else FALLBACK."""


class Pricing(ABC):
    def workload(self, kernel: Kernel, macs: int, flops: int, largest: int) -> Workload:
        """For one launch, whose `largest` activation has so many elements."""
        return Workload(matmul_class(kernel), matrix_of(kernel, macs)) if macs else Workload()

    @abstractmethod
    def price(self, cost: KernelCost) -> KernelTime: ...

    @abstractmethod
    def error_range(self, shares: Mapping[str, float]) -> ErrorRange:
        """For a model that spends these shares of its time under each bound."""

    def notes(self) -> Iterator[str]:
        """What a reader of the times must know of their grounds."""
        yield from ()
