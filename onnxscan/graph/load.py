"""Open a model file without its weights, or say what the file is instead."""

import os
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Protocol

import onnx
from google.protobuf import json_format, text_format
from google.protobuf.message import DecodeError

from onnxscan.errors import ModelError
from onnxscan.graph import wire
from onnxscan.graph.limits import MAX_GRAPH_DEPTH

_IMPOSTORS = (
    (rb"^version https://git-lfs", "a Git LFS pointer, not the model. Fetch the model with `git lfs pull`"),
    (
        rb"(?i)^\W*<(!doctype|html|head|body|\?xml)",
        "an HTML page, not the model. Download it again from the raw link (on huggingface.co: /resolve/, not /blob/)",
    ),
    (
        rb"(?s)^PK\x03\x04.*(data\.pkl|/data/|/code/|archive_format)|^\x80[\x02-\x05]",
        "a PyTorch checkpoint or pickle. Export the model first: torch.onnx.export(model, example, 'model.onnx')",
    ),
    (
        rb'(?s)^\s*\{\s*"nodes"\s*:.*"op"\s*:|^\x12\x01\0{6}',
        "an MXNet symbol or parameter file. Export the model first: "
        "mxnet.onnx.export_model(symbol, params, [shape], ['float32'], 'model.onnx')",
    ),
    (rb'(?s)^.{4}\0{4}\{"', "a safetensors file, which holds weights but no graph. Export the model to ONNX first"),
    (rb"^PK\x03\x04|^\x1f\x8b", "an archive. Unpack it first"),
    (rb"(?s)^.{4}ORTM", "in onnxruntime's own .ort format. Scan the .onnx file that it was made from"),
    (rb"(?s)^.{4}TFL3|^GGUF|^\x89HDF", "a TFLite, GGUF or Keras model. Convert it to ONNX first"),
)
_OF_LANGUAGE_MODELS = "gen*_config.json", "config.json", "decoder*.onnx"
_TEXT_ERRORS = (json_format.ParseError, text_format.ParseError, onnx.parser.ParseError, ValueError, RecursionError)


def _format(path: Path) -> str:
    return onnx.serialization.registry.get_format_from_file_extension(path.suffix) or "protobuf"


def is_binary(path: Path) -> bool:
    return _format(path) == "protobuf"


class Nodes(Protocol):
    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[onnx.NodeProto]: ...


class _Batches:
    """Nodes that are parsed a few at a time. All together they would take more memory than all that we keep of them."""

    def __init__(self, path: Path, skeleton: wire.Skeleton) -> None:
        self._path, self._batches, self._count = path, skeleton.node_batches, skeleton.node_count

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[onnx.NodeProto]:
        for batch in self._batches:
            try:
                yield from onnx.GraphProto.FromString(batch).node[:]
            except DecodeError:
                raise _damaged(self._path) from None


def too_deep(path: Path | None) -> ModelError:
    return ModelError(f"{path or 'the ModelProto'} nests subgraphs deeper than the limit of {MAX_GRAPH_DEPTH}")


def _damaged(path: Path) -> ModelError:
    """Protobuf refuses deep nesting just as it refuses nonsense."""
    with suppress(OSError), path.open("rb") as file:
        if wire.nests_too_deep(file, os.fstat(file.fileno()).st_size):
            return too_deep(path)
    return ModelError(f"{path} is not an ONNX model, or is damaged. Download or export it again")


def load(path: Path) -> tuple[onnx.ModelProto, Nodes]:
    """A model, and the nodes of its main graph. Large embedded tensors are replaced by their place in the file."""
    if path.is_dir():
        is_generative = any(any(path.glob(pattern)) for pattern in _OF_LANGUAGE_MODELS)
        advice = ", or see what a request costs with onnxscan llm" if is_generative else ""
        raise ModelError(f"{path} is a folder. Name one model in it{advice}")
    if path.exists() and not path.is_file():
        raise ModelError(f"{path} is a pipe or a device. Save the model to a file first")
    try:
        with path.open("rb") as file:
            _reject_impostor(path, file.read(512))
            file.seek(0)
            if not is_binary(path):
                model = _parse_text(path, _format(path))
                return model, model.graph.node
            skeleton = wire.skeleton(file, os.fstat(file.fileno()).st_size)
            return onnx.ModelProto.FromString(skeleton.model), _Batches(path, skeleton)
    except OSError as error:
        raise ModelError(f"cannot read {path}: {error.strerror}. Check the path") from None
    except wire.TruncatedError:
        raise ModelError(f"{path} is truncated: it ends inside the model. Download or export it again") from None
    except wire.NestingError:
        raise too_deep(path) from None
    except (wire.FramingError, DecodeError):
        raise _damaged(path) from None


def _reject_impostor(path: Path, head: bytes) -> None:
    if not head:
        raise ModelError(f"{path} is empty. Download or export it again")
    if head.startswith(b"\x08") and head[4:8] != b"\0\0\0\0":  # ir_version, with which every exporter starts
        return
    for pattern, what in _IMPOSTORS:
        if re.search(pattern, head):
            raise ModelError(f"{path} is {what}")


def _parse_text(path: Path, form: str) -> onnx.ModelProto:
    try:
        with warnings.catch_warnings(action="ignore"):  # onnx calls its own text syntax experimental
            return onnx.load_model_from_string(path.read_text("utf-8-sig"), format=form)
    except _TEXT_ERRORS as error:
        reason = " ".join(str(error).split())[:200]
        raise ModelError(f"{path} is not an ONNX model in the {form} format of its extension: {reason}") from None
