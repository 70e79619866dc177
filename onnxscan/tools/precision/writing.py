"""Write the narrow model, and check what was written."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from onnxscan.edit.editor import Editor
from onnxscan.edit.flatten import FlatModel
from onnxscan.edit.narrowing import Narrow, convert, narrow_in_the_file, simulate
from onnxscan.edit.save import LARGEST_FILE, WeightFile, save_beside, save_whole, size_with_weights
from onnxscan.errors import UsageError
from onnxscan.graph.ir import Graph
from onnxscan.graph.model import Model
from onnxscan.graph.opening import open_model
from onnxscan.runtime.rebuild import flattened, writing_to
from onnxscan.scanning.prepared import PreparedModel
from onnxscan.sizing.choose import Request
from onnxscan.tools.precision.bench import Bench


def weights_beside(path: Path) -> Path:
    return path.with_name(f"{path.name}.data")


def check_destination(path: Path, model: Model, samples: Sequence[object]) -> None:
    """Before the work starts."""
    if path.is_dir() or not path.parent.is_dir():
        raise UsageError(f"cannot write {path}: name a file in a folder that exists")
    if not os.access(path.parent, os.W_OK):
        raise UsageError(f"cannot write {path}: its folder is read-only")
    sources = {place.path for stored in model.stored() for place in stored.places()} | {model.path}
    sources |= {Path(each).expanduser() for each in samples if isinstance(each, str | os.PathLike)}
    for written in (path, weights_beside(path)):
        if written.exists() and any(source and written.samefile(source) for source in sources):
            raise UsageError(f"--write {path} would overwrite the model or another input. Name a new file")


@contextmanager
def drafted(graph: Graph, narrow: Narrow, destination: Path | None) -> Iterator[Path]:
    """The converted model, in a folder beside the destination from which `publish` can move it at once."""
    with tempfile.TemporaryDirectory(prefix=".onnxscan-", dir=destination.parent if destination else None) as folder:
        path = Path(folder, destination.name if destination else "narrow.onnx")
        with writing_to(path.parent.parent):
            flat = FlatModel(graph, for_editing=True)
            proto = convert(Editor(flat), narrow)
            if size_with_weights(proto, flat.weights) < LARGEST_FILE:
                save_whole(proto, flat.weights, path)
            else:
                save_beside(proto, flat.weights, path, WeightFile(weights_beside(path)))
        yield path


def publish(draft: Path, destination: Path) -> None:
    if weights_beside(draft).exists():
        weights_beside(draft).replace(weights_beside(destination))
    draft.replace(destination)


def error_of_the_file(path: Path, bench: Bench, request: Request) -> float:
    graph = PreparedModel(open_model(path)).choose(request).graph
    editor = Editor(flattened(graph, for_editing=True, seed=bench.seed))
    simulate(editor, narrow_in_the_file(graph))
    return bench.error_of(editor)
