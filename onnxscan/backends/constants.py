"""Every number behind a prediction that is fitted, assumed, or read from a runtime's source, with where it is from."""

from typing import NamedTuple

from onnxscan.hardware.target import Target

MIB = 1 << 20

# Time, from peak rates


class EfficiencyFactors(NamedTuple):
    """The shares of its peak rates that a device reaches."""

    bandwidth: float
    """Of the peak bandwidth, for every kernel."""
    dense: float
    """Of the peak for the type, for matmuls and ordinary convolutions."""
    grouped: float
    """The same for convolutions in groups, whose small matrices suit the tensor cores badly."""
    attention: float
    """The same for fused attention."""
    plain: float
    """Of the float32 peak, for what tensor cores cannot do: depthwise convolutions, and all but matmuls."""


EFFICIENCY = EfficiencyFactors(bandwidth=0.83, dense=0.86, grouped=0.38, attention=0.34, plain=0.37)
"""Fitted by benchmarks/fit_gpu.py to benchmarks/published/timm_gpu_times.csv. The fit is flat in `plain`."""


class LaunchTimes(NamedTuple):
    """In seconds, on a GPU without a calibration."""

    kernel: float
    """What every kernel takes besides its work."""
    filling: float
    """What a long matmul loses while the GPU is only partly filled."""
    onnxruntime: float
    """What onnxruntime's CPU side needs for a launch. The GPU works meanwhile."""


LAUNCH_TIMES = LaunchTimes(kernel=5e-6, filling=8e-6, onnxruntime=9e-6)
"""Fitted by benchmarks/fit_small_batch.py, together with the `sustained_share` of the bundled T4."""

CPU_LAUNCH_SECONDS = 1e-6
"""Assumed, for a CPU without a calibration."""

CACHE_SHARE = 0.29
"""Of the peak bandwidth, for a fused attention with one query. Fitted to benchmarks/published/phi3_token_rates.csv."""

WINOGRAD_TILE = 4
"""The most results along an axis that cuDNN's Winograd kernels make at a time."""
WINOGRAD_GAIN = 1.5
"""Assumed, for 3×3 convolutions without tensor cores. The algorithm's transforms take back most of its factor of 4."""

FLOAT64_SLOWDOWN_ON_A_GPU, FLOAT64_SHARE_ON_A_CPU = 32, 0.5
"""Beside float32, for a target without fp64_tflops. Most GPUs have a 32nd or a 64th, and vectors hold half as many."""

GPU_TILE_COLUMNS, GPU_TILE_INNER = 32, 16
"""Assumed. Tensor cores work on so many columns and inner terms at a time, however few a matmul has."""

QUERY_TILE = 64
"""FlashAttention's smallest block of queries, which may be of all heads that have the same keys."""

LONGEST_COMPILED_KERNEL = 64
"""Assumed. The most nodes that a compiler fuses into one kernel."""

# Time, on a calibrated CPU

CPU_CACHE_BYTES = 24e6
"""At this traffic, half of a kernel's bytes are assumed to hit the cache. Chosen with benchmarks/cpu_time.py, since a
calibration cannot tell it from the rates."""

FIRST_CONV_CHANNELS = 8
"""Assumed. A convolution with fewer input channels runs at the rate of a network's first."""

STEADY_SPREAD = 1.25
"""Assumed. A calibration is called noisy if its probes' times are further apart."""


class ErrorRange(NamedTuple):
    """The real time over the predicted one."""

    low: float
    high: float


COMPILED_ERROR = ErrorRange(0.75, 1.5)
"""It holds about 90% of the times in benchmarks/fit_gpu.py."""
TENSORRT_ERROR = ErrorRange(0.78, 1.7)
"""It holds about 90% of the times in benchmarks/fit_small_batch.py, each from a fit without its family."""
CUDA_PROVIDER_ERROR = TENSORRT_ERROR
"""onnxruntime's own errors are smaller, but they are all of one graph, which has no convolution."""
UNCHECKED_ERROR = ErrorRange(0.65, 1.7)
"""Assumed, where no error was measured: on a CPU without a calibration, and on a GPU with one."""
LAUNCH_ERROR = 0.5
"""Assumed. Where launches are unchecked, a range widens by this share of the share of the time that is in launches."""
CALIBRATED_CPU_ERROR = ErrorRange(0.7, 1.6)
"""It holds 96% of the single measurements in benchmarks/cpu_time.py."""
VERSION_1_CPU_ERROR = ErrorRange(0.7, 1.8)
"""From the same benchmark, for calibrations of version 1."""

# Nodes that a GPU leaves to the CPU. All assumed.

ORDINARY_HOST = Target(
    name="an ordinary host", kind="cpu", bandwidth_gb_s=30, fp32_tflops=0.3, int8_tops=0.8, channel_block=8
)
"""About four cores with AVX2, as beside one GPU in a cloud."""
ASSUMED_HOST_ERROR, CALIBRATED_HOST_ERROR = ErrorRange(0.3, 4), ErrorRange(0.6, 2)
"""For the share of the time that is on the host or in copies."""
LINK_GB_S = 12
"""What PCIe 3.0 with 16 lanes reaches, for a target that gives no link_gb_s."""
COPY_WAIT_SECONDS = 20e-6
"""For the GPU to finish its queue, and for the copy to start."""

# onnxruntime's arena, from core/framework/bfc_arena.h and bfc_arena.cc

ARENA_ALIGNMENT = 256
ARENA_FIRST_REGION = 1 * MIB
ARENA_LARGEST_STEP = 1024 * MIB
"""Regions stop doubling at this size, unless one request needs more."""
ARENA_MOST_WASTE = 128 * MIB
"""A free chunk is split if it would leave this much unused."""
ARENA_RETRY_SHARE = 0.9
"""A region that the device has no room for is tried again at this share of its size."""

# Planning

SHAPE_ARITHMETIC_BYTES = 1024
"""Assumed. Arithmetic on shapes with no larger result is no kernel."""

BLOCKED_CHANNEL_ALIGNMENT = 4
"""From onnxruntime's nchwc_transformer.cc. Channels that are no multiple of this cannot be put into blocks."""

# Memory on a CPU. Rounded from sessions of some forty models on Linux with glibc, and checked by
# benchmarks/predictions.py.

CPU_PROCESS_BYTES = 45 * MIB
"""Python, numpy and onnxruntime."""
EMPTY_SESSION_BYTES, SESSION_BYTES_PER_NODE = 9 * MIB, 4096
BLOCKED_COPIES = 0.8
"""The share of the weights that are put into blocks of channels, whose freed copies stay in the heap."""
PARSED_COPIES = 0.7
"""The same for weights inside the model's file that are packed or put into blocks. External weights are mapped."""
RECYCLED_ONE_IN = 5
"""Regions of the arena fit into freed memory if the blocked weights are so many times as large."""
LARGEST_IN_THE_HEAP = 32 * MIB
"""glibc's largest mmap threshold. A larger tensor has pages of its own, which go back to the system when freed."""
ASSUMED_INSIDE_THE_FILE = 3 / 4
"""Assumed. A model that is shared without its weights may have had them in either place, but more often inside."""


class MemoryUncertainty(NamedTuple):
    arena: float
    """The share by which the arena may be off."""
    weights: float
    """The same for the weights. Even equal starts differ in how much of their freed copies the heap keeps."""
    top: float
    """The top of the range is at most so many times the figure."""


UNCERTAINTY_WITH_A_SESSION = MemoryUncertainty(arena=0.3, weights=0.7, top=1.5)
UNCERTAINTY_WITHOUT_A_SESSION = MemoryUncertainty(arena=0.45, weights=1.2, top=2)
ALWAYS_UNCERTAIN_BYTES = 12 * MIB
MOST_UNCERTAIN_WEIGHT_BYTES = 1024 * MIB
"""Larger weights are external, and mapped instead of copied."""
LOOP_MARGIN = 1.15
"""The top of the range is at least so many times the peak of a loop that holds the last outputs."""
LOWEST_SHARE_OF_THE_PEAK = 0.5
"""Where the range starts at the lowest."""

# Memory on a GPU. The overhead and cuDNN's workspaces are assumed, and not checked on a real one.


class CudaMemoryCase(NamedTuple):
    overhead: int
    """CUDA's context, and the code of cuBLAS and cuDNN."""
    workspace_factor: float
    activation_factor: float


CUDA_LOW = CudaMemoryCase(250 * MIB, workspace_factor=0, activation_factor=1)
CUDA_LIKELY = CudaMemoryCase(450 * MIB, workspace_factor=1, activation_factor=1)
CUDA_HIGH = CudaMemoryCase(900 * MIB, workspace_factor=2, activation_factor=1.1)
CUDA_OVERHEAD_MARGIN = 225 * MIB
"""What the top of the range adds to an overhead that the target states."""
CUDA_HOST_BYTES = 600 * MIB
"""With unified memory, CUDA's libraries on the CPU side take from the same store."""
CUDA_ATTENTION_WORKSPACE = 3
"""In multiples of the result, for the queries, keys and values with their heads apart."""
