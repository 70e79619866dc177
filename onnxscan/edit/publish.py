"""Apply passes to a model, have the result proven, and only then put it in place."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from onnxscan.edit.editor import Editor, Pass
from onnxscan.edit.save import LARGEST_FILE, WeightFile, keep_external, save_beside, save_whole, size_with_weights
from onnxscan.errors import RunError, UsageError
from onnxscan.graph.model import Model
from onnxscan.graph.weights import WeightsUnavailable

Objection = TypeVar("Objection")


def write_edited(
    model: Model,
    passes: Sequence[Pass],
    destination: Path | None,
    prove: Callable[[Path], Objection | None],
    keeps_external: bool = False,
) -> Objection | None:
    """Write the edited model, unless `prove` finds something wrong with its draft. That is then returned.

    The draft lies in a folder beside the destination, from which it can be moved at once.
    """
    with writing_to(destination.parent if destination else Path(tempfile.gettempdir())):
        folder = tempfile.TemporaryDirectory(prefix=".onnxscan-", dir=destination.parent if destination else None)
    with folder:
        draft = Path(folder.name, destination.name if destination else "edited.onnx")
        with writing_to(draft.parent.parent):
            save(Editor(model).apply(*passes), draft, keeps_external)
        objection = prove(draft)
        if destination and objection is None:
            if weights_beside(draft).exists():
                weights_beside(draft).replace(weights_beside(destination))
            draft.replace(destination)
    return objection


def save(editor: Editor, path: Path, keeps_external: bool = False) -> None:
    """Save a model in one file if protobuf can hold it, unless the weights that were external are to stay so."""
    proto = editor.to_proto()
    weight_file = WeightFile(weights_beside(path))
    if keeps_external:
        keep_external(proto, editor.weights, weight_file)
    if size_with_weights(proto, editor.weights) < LARGEST_FILE:
        save_whole(proto, editor.weights, path)
    else:
        save_beside(proto, editor.weights, path, weight_file)


def weights_beside(path: Path) -> Path:
    return Path(f"{path}.data")


def files_written_for(destination: Path | None) -> list[Path]:
    return [destination, weights_beside(destination)] if destination else []


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    """Raise UsageError if the disk takes no more, and RunError for what else can go wrong with a copy of a model."""
    try:
        yield
    except WeightsUnavailable as reason:
        raise RunError(f"the model cannot run without its weights: {reason}") from None
    except OSError as error:
        raise no_room_in(folder, error.strerror or str(error)) from None
    except ValueError as error:
        raise RunError(f"a copy of the model cannot be written to {folder}: {error}") from None


def no_room_in(folder: Path, cause: str) -> UsageError:
    return UsageError(f"cannot write to {folder}: {cause}. Free some space there, or name another folder with TMPDIR")
