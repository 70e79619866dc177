"""The models behind files, folders and globs, each under a name that is the same on every machine."""

import glob
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatch
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from onnxscan.errors import ModelError, UsageError
from onnxscan.graph.opening import has_weights_on_the_hub, open_model
from onnxscan.support.arguments import FilePath
from onnxscan.support.hub import Address, address_of


class Found(NamedTuple):
    path: Path
    has_weights_on_the_hub: bool = False


def find_models(given: Sequence[FilePath], needs_weights: bool = False) -> dict[str, Found]:
    """By relative name, sorted. Models on the hub are fetched, and named by their address if there are others."""
    found = {name: Found(path) for name, path in _on_this_machine([x for x in given if not address_of(x)]).items()}
    for address in filter(None, map(address_of, given)):
        for each in _on_the_hub(address):
            below = each.path.name if each == address else str(each.path.relative_to(address.path))
            found[below if len(given) == 1 else str(each)] = _fetched(each, needs_weights)
    return dict(sorted(found.items()))


def _fetched(address: Address, needs_weights: bool) -> Found:
    path = address.fetch_with_configs()
    with suppress(ModelError):  # Its own job says why it cannot be read.
        model = open_model(str(address), needs_weights=needs_weights)
        return Found(path, has_weights_on_the_hub(str(address), model))
    return Found(path)


def missing_among(names: Iterable[str], given: Sequence[FilePath], found: dict[str, Found]) -> list[str]:
    """The names whose files are gone. A glob speaks only for what it would have found.

    A plain path may be all that a shell has left of a glob, so beside one, any file that is gone counts.
    """
    absent = sorted(set(names) - found.keys())
    if len(given) == 1 and (address := address_of(given[0])):
        return [] if _is_model(address.path.name) else absent
    places = [Path(os.path.abspath(Path(each).expanduser())) for each in given if not address_of(each)]
    roots = {Path(*model.path.parts[: -len(Path(name).parts)]) for name, model in found.items()}
    gone = [name for name in absent if not address_of(name) and not any((root / name).exists() for root in roots)]
    if any(map(os.path.lexists, places)):
        return gone
    return [name for name in gone if any(_covers(pattern, root / name) for pattern in places for root in roots)]


def _covers(pattern: Path, model: Path) -> bool:
    if "**" in pattern.parts:
        return fnmatch(model.as_posix(), pattern.as_posix().replace("**/", "*"))
    return any(path.match(str(pattern)) for path in (model, *model.parents))


def _on_the_hub(address: Address) -> list[Address]:
    if _is_model(address.path.name):
        return [address]
    found = [path for path in address.files() if path.is_relative_to(address.path) and _is_model(path.name)]
    if not found:
        raise UsageError(f"{address} holds no .onnx file. Check the path")
    return list(map(address.at, found))


def _on_this_machine(given: Sequence[FilePath]) -> dict[str, Path]:
    """If two folders hold the same name, all names start from the folder above them."""
    paths = [Path(os.path.abspath(Path(path).expanduser())) for path in given]
    files = [path for path in paths if os.path.lexists(path) and not path.is_dir()]
    roots = dict.fromkeys(files, _common([path.parent for path in files]))
    for written, path in zip(given, paths, strict=True):
        if path in files:
            continue
        root, found = (path, list(_below(path))) if path.is_dir() else _matches(path)
        if not found:
            why = "holds no .onnx file" if path.is_dir() else "does not exist, or matches no .onnx file"
            raise UsageError(f"{written} {why}. Check the path")
        roots = dict.fromkeys(found, root) | roots
    named = {_name(path, root): path for path, root in roots.items()}
    if len(named) < len(roots):
        above = _common([root or path.parent for path, root in roots.items()])
        named = {_name(path, above): path for path in roots}
    return named


def _common(folders: list[Path]) -> Path | None:
    """None if there are none, or they lie on several drives."""
    try:
        return Path(os.path.commonpath(set(folders)))
    except ValueError:
        return None


def _name(path: Path, root: Path | None) -> str:
    return (path.relative_to(root) if root else path).as_posix()


def _is_model(name: str) -> bool:
    return name.lower().endswith(".onnx") and not name.startswith(".")


def _below(folder: Path) -> Iterator[Path]:
    """Hidden folders are passed over: a .venv holds a thousand test models of onnx's own."""

    def refuse(error: OSError) -> None:
        raise UsageError(f"cannot list {error.filename}: {error.strerror}. Its models would be missing from the audit")

    seen = set()
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (Path(parent, name) for name in names if _is_model(name))


def _matches(pattern: Path) -> tuple[Path, list[Path]]:
    root = Path(*takewhile(lambda part: not glob.has_magic(part), pattern.parts))
    found = [Path(match) for match in glob.glob(str(pattern), recursive=True)]
    models: list[Path] = []
    for path in found:
        if path.is_dir():
            models += _below(path)
        elif _is_model(path.name):
            models.append(path)
    return root, models
