"""The files that a child runs: the user's own model, or a working copy of it."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from onnxscan.edit.editor import Editor
from onnxscan.edit.flatten import FlatModel, is_overridden
from onnxscan.edit.publish import writing_to
from onnxscan.edit.save import save_whole
from onnxscan.edit.tracing import seed_random_nodes
from onnxscan.errors import RunError
from onnxscan.graph.ir import Graph
from onnxscan.graph.load import is_binary
from onnxscan.graph.weights import Array
from onnxscan.runtime.tasks import ModelFile


def save_feeds(feeds: Mapping[str, Array], folder: Path, prefix: str = "feed") -> dict[str, str]:
    paths = {name: str(folder / f"{prefix}{index}.npy") for index, name in enumerate(feeds)}
    with writing_to(folder):
        for name, path in paths.items():
            np.save(path, feeds[name])
    return paths


def as_it_is(graph: Graph) -> ModelFile | None:
    """Give the user's own file, if onnxruntime can read it alone and takes the sizes in use."""
    model = graph.model
    if model.path is None or not is_binary(model.path) or model.why_weights_are_missing:
        return None
    if any(is_overridden(graph, tensor) for tensor in graph.inputs):
        return None
    if re.search("[\ud800-\udfff]", str(model.path.resolve())):  # A name that is not UTF-8, as onnxruntime's must be.
        return None
    alone = all(place.path == model.path.resolve() for stored in model.stored() for place in stored.places())
    return {"model": str(model.path.resolve())} if alone else None


@contextmanager
def with_real_names(copy: FlatModel | Editor) -> Iterator[None]:
    """Put the user's names into onnxruntime's errors, which name the nodes of the working copy."""
    try:
        yield
    except RunError as error:
        raise type(error)(copy.with_real_names(str(error))) from None


def flattened(graph: Graph, expose: tuple[str, ...] = (), seed: int = 0) -> FlatModel:
    with writing_to(Path()):
        flat = FlatModel(graph, expose)
    seed_random_nodes(flat.written, seed)
    return flat


def working_copy(flat: FlatModel, path: Path) -> ModelFile:
    """Save a flat model, which is used up by that."""
    with writing_to(path.parent):
        save_whole(flat.proto, flat.weights, path)
    return {"model": str(path), "weight_folder": flat.weight_folder}


def file_to_run(graph: Graph, path: Path) -> ModelFile:
    """Give the user's own file if that will do, and else a working copy at this path."""
    return as_it_is(graph) or working_copy(flattened(graph), path)
