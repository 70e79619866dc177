"""Which files of a folder make up a language model."""

import os
import re
import tempfile
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from onnxscan.commands.llm.genai import GENAI_CONFIG, GenaiConfig
from onnxscan.errors import UsageError
from onnxscan.graph.model import config_paths
from onnxscan.graph.opening import open_model
from onnxscan.render.text import first_few
from onnxscan.sizing.hints import config_entry, read_config
from onnxscan.support.arguments import FilePath
from onnxscan.support.hub import Address, address_of

_OPTIMUM = re.compile(r"(encoder_model|decoder_model_merged|decoder_with_past_model|decoder_model)(.*)\.onnx")
"""The role of a file, and its variant such as `_quantized`."""


class Companion(NamedTuple):
    """A file that is loaded together with the decoder, such as a vision encoder."""

    part: str
    name: str
    path: Path | None
    """None if the file is missing."""


class ModelFiles(NamedTuple):
    first: Path
    """The decoder that reads the prompt."""
    later: Path
    """The decoder for the steps. It is mostly the same file."""
    encoder: Path | None = None
    companions: tuple[Companion, ...] = ()
    genai: GenaiConfig = GenaiConfig()

    def config(self, *keys: str) -> tuple[Any, str] | None:
        """Find the first of these entries in a config file beside the model, and give it with that file's name."""
        beside = [(path.name, read_config(path)) for path in config_paths(self.first)]
        for name, config in [(GENAI_CONFIG, self.genai.entries), *beside]:
            for key in keys:
                if (value := config_entry(config, key)) is not None:
                    return value, name
        return None


def find_files(given: FilePath, needs_weights: bool = False) -> ModelFiles:
    if not isinstance(given, str | os.PathLike):
        raise UsageError(f"a language model is a path to a file or a folder, not a {type(given).__name__}")
    address = address_of(given)
    return _fetched(address, needs_weights) if address else _at(Path(given).expanduser())


def _fetched(address: Address, needs_weights: bool) -> ModelFiles:
    """Fetch only the files that are needed, by choosing among empty stand-ins for the repository's models."""
    with tempfile.TemporaryDirectory() as name:
        mirror = Path(name)
        folder = address.path.parent if address.path.suffix == ".onnx" else address.path
        for path in address.files():
            if path.is_relative_to(folder) and ".." not in path.parts:
                (mirror / path).parent.mkdir(parents=True, exist_ok=True)
                is_read = path == folder / GENAI_CONFIG
                (mirror / path).write_bytes(address.at(path).fetch().read_bytes() if is_read else b"")
        try:
            chosen = _at(mirror / address.path)
        except UsageError as error:
            raise UsageError(str(error).replace(str(mirror / address.path), str(address))) from None

    @cache
    def fetched(stand_in: Path) -> Path:
        own = address.at(PurePosixPath(stand_in.relative_to(mirror).as_posix()))
        if needs_weights:
            open_model(str(own))
        return own.fetch_with_configs()

    first, later = fetched(chosen.first), fetched(chosen.later)
    companions = tuple(
        each._replace(path=fetched(each.path) if each.path and ".." not in Path(each.name).parts else None)
        for each in chosen.companions
    )
    genai = chosen.genai if chosen.genai.entries else GenaiConfig.beside(first)
    return ModelFiles(first, later, chosen.encoder and fetched(chosen.encoder), companions, genai)


def _at(path: Path) -> ModelFiles:
    if not path.is_dir():
        return _with_parts(_around(path), GenaiConfig.beside(path))
    genai = GenaiConfig.of_folder(path)
    if named := genai.file_of("decoder"):
        return _with_parts(_around(named), genai)
    models = sorted(path.glob("*.onnx")) or sorted(path.glob("onnx/*.onnx"))
    choices = list(dict.fromkeys(_around(each) for each in models if not each.name.startswith("encoder_model")))
    if len(choices) == 1:
        return _with_parts(choices[0], GenaiConfig.beside(choices[0].first))
    names = [each.first for each in choices] or sorted(path.rglob(GENAI_CONFIG))
    if not names:
        raise UsageError(f"{path} holds no ONNX file of a decoder. Name the folder that does, or the file")
    listed = first_few([str(each.relative_to(path)).removesuffix(f"{os.sep}{GENAI_CONFIG}") for each in names], 8)
    raise UsageError(f"{path} is ambiguous. Name one of the models in it: {listed}")


def _with_parts(files: ModelFiles, genai: GenaiConfig) -> ModelFiles:
    """Add the other files that the config names."""
    companions = tuple(
        Companion(part, name, genai.folder / name if os.path.isfile(genai.folder / name) else None)
        for name, part in genai.companions.items()
        if (genai.folder / name).absolute() != files.first.absolute()
    )
    return files._replace(encoder=files.encoder or genai.file_of("encoder"), companions=companions, genai=genai)


def _around(path: Path) -> ModelFiles:
    """Find the files that go with this one."""
    match = _OPTIMUM.fullmatch(path.name)
    if not match or not path.exists():
        return ModelFiles(path, path)

    def sibling(role: str, variant: str = match[2]) -> Path | None:
        found = path.with_name(f"{role}{variant}.onnx")
        return found if found.exists() else None

    encoder = sibling("encoder_model") or sibling("encoder_model", "")
    if merged := sibling("decoder_model_merged"):
        return ModelFiles(merged, merged, encoder)
    first = sibling("decoder_model") or path
    return ModelFiles(first, sibling("decoder_with_past_model") or first, encoder)
