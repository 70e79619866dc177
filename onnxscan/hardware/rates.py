"""The rates that a device can be calibrated for, and their keys in a target file."""

from enum import StrEnum, auto
from typing import NamedTuple


class KernelClass(StrEnum):
    """Kernels that work alike, and so run at one rate: of FLOPs up to ATTENTION, and of elements after it."""

    MATMUL = auto()
    BATCHED_MATMUL = auto()
    """Of two activations, so that neither is packed beforehand."""
    PACKED_MATMUL = auto()
    """With weights of 4 or 8 bits that it unpacks."""
    INTEGER_MATMUL = auto()
    CONV = auto()
    POINTWISE_CONV = auto()
    FIRST_CONV = auto()
    """With very few input channels."""
    PLAIN_CONV = auto()
    """On a CPU, by way of a matmul."""
    GROUPED_CONV = auto()
    DEPTHWISE_CONV = auto()
    PLAIN_DEPTHWISE_CONV = auto()
    INTEGER_DEPTHWISE_CONV = auto()
    TRANSPOSED_CONV = auto()
    RECURRENT = auto()
    """On a CPU. It goes through its weights once for each step."""
    ATTENTION = auto()

    ARITHMETIC = auto()
    CLIP = auto()
    SIGMOID = auto()
    GELU = auto()
    BIAS_GELU = auto()
    SOFTPLUS = auto()
    FUNCTION = auto()
    SOFTMAX = auto()
    NORM = auto()
    INSTANCE_NORM = auto()
    BATCH_NORM = auto()
    REDUCTION = auto()
    """A sum, a mean or an extreme over the last axes."""
    SLOW_REDUCTION = auto()
    """Any other, which is not vectorised."""
    POOL = auto()
    PLAIN_POOL = auto()
    RESIZE = auto()
    CUBIC_RESIZE = auto()
    SELECTION = auto()
    TRANSPOSITION = auto()
    """Of one axis to or from the end, which goes tile by tile."""
    REGROUPING = auto()
    """A copy that works out where each row comes from, as a slice does. A row may be a single element."""
    EXPANSION = auto()
    UNFOLDING = auto()
    """Of the windows of a convolution into a matrix."""
    REORDER = auto()
    COPY = auto()


MATMULS = tuple(KernelClass)[: list(KernelClass).index(KernelClass.ATTENTION) + 1]
"""The classes that come down to matmuls."""


class Quantity(StrEnum):
    """Each value is the key in a file, with a place for the class of kernel."""

    LAUNCH = "launch_us"
    MATMUL_LAUNCH = "product_launch_us"
    """What a matmul takes besides, to wake the other threads and to start on weights that no cache holds."""
    READING = "reading_gb_s"
    """The bandwidth for weights and inputs."""
    STREAMING = "streaming_gb_s"
    """The bandwidth for large activations."""
    CACHE = "cache_gb_s"
    """The bandwidth for small activations."""

    FLOPS = "{}_gflops"
    FLOAT16_FLOPS = "fp16_{}_gflops"
    FIRST_ROW_FLOPS = "{}_first_row_gflops"
    """The first row of a matmul unpacks the weights, or fetches the keys, for all rows."""
    CLASS_LAUNCH = "{}_launch_us"
    """In place of MATMUL_LAUNCH, for a class that takes longer to start."""
    ELEMENTS = "{}_gelements_s"
    ROW_TIME = "{}_row_ns"


class Rate(NamedTuple):
    quantity: Quantity
    kernel_class: KernelClass | None = None

    @property
    def key(self) -> str:
        return self.quantity.value.format(self.kernel_class)

    @property
    def is_a_time(self) -> bool:
        """Else it is a speed."""
        return self.quantity.endswith(("_us", "_ns"))


LAUNCH, MATMUL_LAUNCH = Rate(Quantity.LAUNCH), Rate(Quantity.MATMUL_LAUNCH)
READING, STREAMING, CACHE = Rate(Quantity.READING), Rate(Quantity.STREAMING), Rate(Quantity.CACHE)


def speed(kernel_class: KernelClass) -> Rate:
    return Rate(Quantity.FLOPS if kernel_class in MATMULS else Quantity.ELEMENTS, kernel_class)


def float16_speed(kernel_class: KernelClass) -> Rate:
    return Rate(Quantity.FLOAT16_FLOPS, kernel_class)


def first_row_speed(kernel_class: KernelClass) -> Rate:
    return Rate(Quantity.FIRST_ROW_FLOPS, kernel_class)


def launch_time(kernel_class: KernelClass) -> Rate:
    return Rate(Quantity.CLASS_LAUNCH, kernel_class)


def row_time(kernel_class: KernelClass) -> Rate:
    return Rate(Quantity.ROW_TIME, kernel_class)


RATES = {
    rate.key: rate
    for rate in (
        *(LAUNCH, MATMUL_LAUNCH, READING, STREAMING, CACHE),
        *(rate_of(each) for each in KernelClass for rate_of in (speed, row_time)),
        *(rate_of(each) for each in MATMULS for rate_of in (float16_speed, first_row_speed, launch_time)),
    )
}
"""All that a file may have, by key."""
