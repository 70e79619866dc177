"""onnx's checker on the repaired file."""

import re
from collections.abc import Sequence
from pathlib import Path

from onnxscan.edit.editor import Editor
from onnxscan.edit.publish import save, weights_beside, writing_to
from onnxscan.graph.model import Model
from onnxscan.runtime.runner import Runner
from onnxscan.runtime.tasks import ModelFile, Task

_COMPLAINT = Task[ModelFile, str | None]("onnxscan.commands.fix.worker", "complaint")


def complaint_about(path: Path, runner: Runner) -> str | None:
    return runner.run(_COMPLAINT, ModelFile(model=str(path)))


def was_there_before(complaint: str, earlier: Sequence[Model], runner: Runner) -> bool:
    """Whether the checker has the same complaint about the original.

    It stops at its first complaint, so it is asked at several stages of the repair.
    """
    path = runner.folder / "checked.onnx"
    for model in dict.fromkeys(earlier):
        weights_beside(path).unlink(missing_ok=True)
        with writing_to(runner.folder):
            save(Editor(model), path, keeps_external=True)
        if _without_versions(complaint_about(path, runner) or "") == _without_versions(complaint):
            return True
    return False


def _without_versions(complaint: str) -> str:
    return re.sub(r"(version( of)?|::\w+:) ?\d+", "", complaint)
