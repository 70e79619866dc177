"""Write the narrow model, and check what was written."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from onnxscan.commands.precision.bench import Bench
from onnxscan.edit.editor import Editor
from onnxscan.edit.flatten import FlatModel
from onnxscan.edit.narrowing import Narrow, convert, narrow_in_the_file, simulate
from onnxscan.edit.save import LARGEST_FILE, WeightFile, save_beside, save_whole, size_with_weights
from onnxscan.graph.ir import Graph
from onnxscan.runtime.rebuild import flattened, writing_to


def weights_beside(path: Path) -> Path:
    return Path(f"{path}.data")


def files_written_for(destination: Path | None) -> list[Path]:
    return [destination, weights_beside(destination)] if destination else []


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


def error_of_the_file(graph: Graph, bench: Bench) -> float:
    editor = Editor(flattened(graph, for_editing=True, seed=bench.seed))
    simulate(editor, narrow_in_the_file(graph))
    return bench.error_of(editor)
