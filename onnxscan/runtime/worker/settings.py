"""The session settings that change how much memory onnxruntime takes, and the Python that makes each."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from onnxscan.runtime.provider import Provider

OPTIMISED = "saved optimised graph"
EXACT_ARENA = "arena grows as requested"


class Setting(NamedTuple):
    switched_off: tuple[str, ...] = ()
    """Attributes of SessionOptions."""
    entries: Mapping[str, str] = {}
    on_cuda: Mapping[str, str] = {}
    """Options of the CUDA provider."""


SETTINGS = {
    "no memory reuse": Setting(switched_off=("enable_mem_reuse",)),
    "no memory pattern": Setting(switched_off=("enable_mem_pattern",)),
    "no prepacking": Setting(entries={"session.disable_prepacking": "1"}),
    EXACT_ARENA: Setting(on_cuda={"arena_extend_strategy": "kSameAsRequested"}),
    OPTIMISED: Setting(),
}
CUDA_SETTINGS = {**SETTINGS, "small cuDNN workspace": Setting(on_cuda={"cudnn_conv_use_max_workspace": "0"})}

WEIGHTS_ENTRY = "session.optimized_model_external_initializers_file_name"
SHARED_ARENA_ENTRY = "session.use_env_allocators"


def python_lines(names: Sequence[str], model: str, provider: Provider) -> Iterator[str]:
    """A program that ends with `session`, started as `worker/tune.py` starts it."""
    chosen = [CUDA_SETTINGS[name] for name in names]
    further = {key: value for setting in chosen for key, value in setting.on_cuda.items()}
    yield "import onnxruntime as ort"
    if provider.is_cuda:
        yield "ort.preload_dlls()"
    yield f"providers = {provider.with_options(further).for_a_session()!r}"
    if OPTIMISED in names:
        yield "# Once, in a process of its own, on the machine that will run the model:"
        yield "saving = ort.SessionOptions()"
        yield "saving.optimized_model_filepath = 'optimised.onnx'"
        yield f"saving.add_session_config_entry({WEIGHTS_ENTRY!r}, 'optimised.data')"
        yield f"ort.InferenceSession({model!r}, saving, providers=providers)"
        yield "# From then on:"
        model = "optimised.onnx"
    yield "options = ort.SessionOptions()"
    if OPTIMISED in names:
        yield "options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL"
    if provider.threads:
        yield f"options.intra_op_num_threads = {provider.threads}"
    for setting in chosen:
        yield from (f"options.{attribute} = False" for attribute in setting.switched_off)
        yield from (f"options.add_session_config_entry({key!r}, {value!r})" for key, value in setting.entries.items())
    if EXACT_ARENA in names and not provider.is_cuda:
        yield "cpu = ort.OrtMemoryInfo('Cpu', ort.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, ort.OrtMemType.DEFAULT)"
        yield "ort.create_and_register_allocator(cpu, ort.OrtArenaCfg({'arena_extend_strategy': 1}))"
        yield f"options.add_session_config_entry({SHARED_ARENA_ENTRY!r}, '1')"
    yield f"session = ort.InferenceSession({model!r}, options, providers=providers)"
