"""The session settings that change onnxruntime's memory or speed, and the Python that makes each."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from onnxscan.runtime.provider import CPU, CUDA, Provider

OPTIMISED = "saved optimised graph"
EXACT_ARENA = "arena grows as requested"
CUDA_GRAPH = "CUDA graph"
BOUND_OUTPUTS = "outputs bound to own arrays"
"""It is no option of a session, and so is measured but never recommended."""


class Setting(NamedTuple):
    switched_off: tuple[str, ...] = ()
    """Attributes of SessionOptions."""
    entries: Mapping[str, str] = {}
    on_cuda: Mapping[str, str] = {}
    """Options of the CUDA provider."""
    threads: int | None = None
    level: str | None = None
    """A name in GraphOptimizationLevel."""
    dims: Mapping[str, int] = {}

    def excludes(self, other: "Setting") -> bool:
        return bool((self.threads and other.threads) or (self.level and other.level))


SETTINGS = {
    "no memory reuse": Setting(switched_off=("enable_mem_reuse",)),
    "no memory pattern": Setting(switched_off=("enable_mem_pattern",)),
    "no prepacking": Setting(entries={"session.disable_prepacking": "1"}),
    EXACT_ARENA: Setting(on_cuda={"arena_extend_strategy": "kSameAsRequested"}),
    OPTIMISED: Setting(level="ORT_DISABLE_ALL"),
}

WEIGHTS_ENTRY = "session.optimized_model_external_initializers_file_name"
SHARED_ARENA_ENTRY = "session.use_env_allocators"


def speed_settings(provider: Provider, cores: int, dims: Mapping[str, int]) -> dict[str, Setting]:
    """List the settings that may be faster.

    `dims` has the size of each dimension that the file names. Threads that the user has chosen stay as they are.
    """
    counts = [] if provider.threads or provider.kind is CUDA else sorted({1, cores // 4, cores // 2} - {0, cores})
    found = {"1 thread" if count == 1 else f"{count} threads": Setting(threads=count) for count in counts}
    found["basic optimisation level"] = Setting(level="ORT_ENABLE_BASIC")
    found["extended optimisation level"] = Setting(level="ORT_ENABLE_EXTENDED")
    if dims:
        found["fixed sizes for open dimensions"] = Setting(dims=dims)
    found["denormals as zero"] = Setting(entries={"session.set_denormal_as_zero": "1"})
    if provider.kind is CUDA:
        has_tf32 = provider.options.get("use_tf32") != "0"
        found |= {
            "heuristic cuDNN search": Setting(on_cuda={"cudnn_conv_algo_search": "HEURISTIC"}),
            "prefer_nhwc": Setting(on_cuda={"prefer_nhwc": "1"}),
            "fuse_conv_bias": Setting(on_cuda={"fuse_conv_bias": "1"}),
            "no TF32" if has_tf32 else "TF32": Setting(on_cuda={"use_tf32": "0" if has_tf32 else "1"}),
            CUDA_GRAPH: Setting(on_cuda={"enable_cuda_graph": "1"}),
        }
    return found


def provider_with(settings: Sequence[Setting], provider: Provider) -> Provider:
    for setting in settings:
        provider = provider.with_options(setting.on_cuda)._replace(threads=setting.threads or provider.threads)
    return provider


def python_lines(chosen: Mapping[str, Setting], model: str, provider: Provider) -> Iterator[str]:
    """Yield the lines of a program that makes `session`, started as `worker/tune.py` starts it."""
    provider = provider_with(list(chosen.values()), provider)
    yield "import onnxruntime as ort"
    if provider.kind is CUDA:
        yield "if hasattr(ort, 'preload_dlls'):  # From onnxruntime 1.21 on."
        yield "    ort.preload_dlls()"
    yield f"providers = {provider.for_a_session()!r}"
    if OPTIMISED in chosen:
        yield "# Once, in a process of its own, on the machine that will run the model:"
        yield "saving = ort.SessionOptions()"
        yield "saving.optimized_model_filepath = 'optimised.onnx'"
        yield f"saving.add_session_config_entry({WEIGHTS_ENTRY!r}, 'optimised.data')"
        yield f"ort.InferenceSession({model!r}, saving, providers=providers)"
        yield "# From then on:"
        model = "optimised.onnx"
    yield "options = ort.SessionOptions()"
    if provider.threads:
        yield f"options.intra_op_num_threads = {provider.threads}"
    for setting in chosen.values():
        if setting.level:
            yield f"options.graph_optimization_level = ort.GraphOptimizationLevel.{setting.level}"
        yield from (f"options.{attribute} = False" for attribute in setting.switched_off)
        yield from (f"options.add_session_config_entry({key!r}, {value!r})" for key, value in setting.entries.items())
        yield from (f"options.add_free_dimension_override_by_name({x!r}, {size})" for x, size in setting.dims.items())
    if EXACT_ARENA in chosen and provider.kind is CPU:
        yield "cpu = ort.OrtMemoryInfo('Cpu', ort.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, ort.OrtMemType.DEFAULT)"
        yield "ort.create_and_register_allocator(cpu, ort.OrtArenaCfg({'arena_extend_strategy': 1}))"
        yield f"options.add_session_config_entry({SHARED_ARENA_ENTRY!r}, '1')"
    yield f"session = ort.InferenceSession({model!r}, options, providers=providers)"
    if CUDA_GRAPH in chosen:
        yield "# A CUDA graph replays fixed addresses. Bind the inputs and outputs once, with session.io_binding()."
        yield "# For each run, call update_inplace() on the bound inputs, and then session.run_with_iobinding()."
