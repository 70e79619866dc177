"""The TOML file of an audit: input sizes and budgets for each pattern of paths."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Any

from onnxscan.errors import UsageError
from onnxscan.findings.gate import codes_named
from onnxscan.infer.given import as_numbers
from onnxscan.render.text import amount
from onnxscan.report.audit import AUDIT_FIGURES
from onnxscan.report.figure import Unit
from onnxscan.support.arguments import InputValues, Sample
from onnxscan.support.notation import (
    parse_count,
    parse_inputs,
    parse_milliseconds,
    parse_shape,
    parse_share,
    parse_values,
)
from onnxscan.support.toml import check_keys, read_toml

BUDGETS = {
    name: figure
    for unit in (Unit.COUNT, Unit.BYTES, Unit.MILLISECONDS, Unit.SHARE)
    for name, figure in AUDIT_FIGURES.items()
    if figure.budget and figure.unit is unit
}


@dataclass(frozen=True)
class Settings:
    inputs: dict[str, tuple[int, ...]] = field(default_factory=dict)
    dims: dict[str, int] = field(default_factory=dict)
    values: dict[str, Any] = field(default_factory=dict)
    budgets: dict[str, float] = field(default_factory=dict)
    sample: Sample | None = None
    ignore: frozenset[str] = frozenset()


def shown(key: str, value: float) -> str:
    """The value of a budget's figure."""
    unit = BUDGETS[key].unit
    return f"{amount(value, unit)} ({value:,})" if unit in (Unit.COUNT, Unit.BYTES) else amount(value, unit)


def matches(pattern: str, name: str) -> bool:
    """A pattern is held against the relative path, the file's name, and both without the extension."""
    pattern, path = pattern.replace("\\", "/").removeprefix("./"), PurePosixPath(name)
    forms = (name, path.name, path.stem, name.removesuffix(path.suffix))
    patterns = {pattern, pattern.replace("**/", ""), f"{pattern}*" if pattern.endswith("/") else pattern}
    return pattern in forms or any(fnmatchcase(form, each) for form in forms for each in patterns)


def settings_for(name: str, base: Settings, patterns: Mapping[str, Settings]) -> Settings:
    """Every table that matches applies, and a later one overrides an earlier."""
    for pattern, own in patterns.items():
        if matches(pattern, name):
            base = Settings(
                own.inputs or base.inputs,
                base.dims | own.dims,
                base.values | own.values,
                base.budgets | own.budgets,
                own.sample or base.sample,
                base.ignore | own.ignore,
            )
    return base


def read_settings(path: Path) -> dict[str, Settings]:
    document = read_toml(path, str(path), '. Patterns and values with units need quotes, as in "4.2G"')
    try:
        check_keys(document, ["models"], 'Each pattern has a table such as [models."resnet*"]')
        tables = document.get("models")
        if not tables or not isinstance(tables, dict):
            raise UsageError('it sets nothing. Each pattern has a table such as [models."resnet*"]')
        return {pattern: _table(pattern, table, path.expanduser().parent) for pattern, table in tables.items()}
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None


def _table(pattern: str, table: Any, folder: Path) -> Settings:
    if not isinstance(table, dict):
        raise UsageError(f'{pattern} stands outside any pattern. For all models, put it under [models."*"]')
    try:
        keys = ("inputs", "dims", "values", "sample", "ignore", *BUDGETS)
        check_keys(table, keys, f"The keys are {', '.join(keys)}. A pattern with a dot needs quotes")
        dims = table.get("dims", {})
        if not isinstance(dims, dict):
            raise UsageError("dims must be a table, as in dims = { batch = 1 }")
        return Settings(
            _inputs(table.get("inputs", {})),
            {name: parse_count(size, f"the dimension {name}") for name, size in dims.items()},
            _values(table.get("values", {})),
            {key: _budget(key, value) for key, value in table.items() if key in BUDGETS},
            _sample(table.get("sample"), folder),
            _ignored(table.get("ignore", [])),
        )
    except UsageError as error:
        raise UsageError(f'in [models."{pattern}"], {error}') from None


def _sample(given: Any, folder: Path) -> Path | None:
    if given is not None and not isinstance(given, str):
        raise UsageError('sample must be the path of a file, as in sample = "photo.npz"')
    return None if given is None else (folder / Path(given).expanduser()).absolute()


def _ignored(given: Any) -> frozenset[str]:
    if not isinstance(given, str | list):
        raise UsageError('ignore must be a list of codes, as in ignore = ["does_not_load"]')
    return codes_named(given, "ignore")


def _budget(key: str, value: Any) -> float:
    if BUDGETS[key].unit is Unit.SHARE:
        return parse_share(value, key)
    if BUDGETS[key].unit is Unit.MILLISECONDS:
        return parse_milliseconds(value, key)
    return parse_count(value, key, BUDGETS[key].unit is Unit.BYTES)


def _inputs(given: Any) -> dict[str, tuple[int, ...]]:
    """A table of shapes by name, one shape, or what --input takes."""
    if isinstance(given, dict):
        return {name: parse_shape(str(shape)) for name, shape in given.items()}
    several = isinstance(given, list) and all(isinstance(item, str) for item in given)
    return parse_inputs(given if several else [str(given)]) or {}


def _values(given: Any) -> dict[str, Any]:
    """A table of values by name. One in quotes is read as --value reads it."""
    if not isinstance(given, dict):
        raise UsageError("values must be a table, as in values = { use_cache_branch = true }")
    texts = [f"{name}={value}" for name, value in given.items() if isinstance(value, str)]
    return plain_values(given | (parse_values(texts) or {}))


def plain_values(values: InputValues) -> dict[str, Any]:
    """As JSON can hold them."""
    return {name: as_numbers(name, value).tolist() for name, value in values.items()}
