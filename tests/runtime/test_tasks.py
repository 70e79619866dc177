from importlib import import_module
from typing import get_args, get_type_hints

import pytest

from onnxscan.runtime import tasks
from onnxscan.runtime.provider import Context, Provider

TASKS = {name: task for name, task in vars(tasks).items() if isinstance(task, tasks.Task)}


@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
def test_a_task_declares_the_types_of_its_function(task):
    """mypy checks each side against the declaration, and cannot see that the two belong together."""
    job, result = get_args(task.__orig_class__)
    hints = get_type_hints(getattr(import_module(task.module), task.function))
    assert hints == {"job": job, "context": Context, "return": result}


def test_a_gpu_comes_before_the_cpu_with_its_options():
    cuda = "CUDAExecutionProvider", {"use_tf32": "0", "device_id": "1"}
    provider = Provider(1).with_options({"use_tf32": "0"})
    assert provider.for_a_session() == [cuda, "CPUExecutionProvider"]
    assert provider.for_a_session(only_device=True) == [cuda]
    assert provider._replace(gpu=None).for_a_session(only_device=True) == ["CPUExecutionProvider"]
