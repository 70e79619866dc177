"""The TOML files that users write."""

import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from onnxscan.errors import UsageError
from onnxscan.support.outputs import protect


def read_toml(path: Path, label: str, advice: str = "") -> dict[str, Any]:
    """`label` is what messages call the file, and `advice` follows a fault in its syntax."""
    protect(path.expanduser())
    try:
        text = path.expanduser().read_text("utf-8-sig")
        return tomllib.loads(text)
    except OSError as error:
        raise UsageError(f"cannot read {label}: {error.strerror}. Check the path") from None
    except UnicodeError:
        raise UsageError(f"{label} is not UTF-8 text, as TOML must be. Save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{label} is not valid TOML: {error}, in: {_line_of(error, text)}{advice}") from None


def _line_of(error: tomllib.TOMLDecodeError, text: str) -> str:
    """The error gives only the number of the line, and the line shows the key."""
    number = str(error).partition("at line ")[2].partition(",")[0]
    return text.split("\n")[int(number) - 1 if number else -1].strip()[:80]


def check_keys(keys: Iterable[str], known: Iterable[str], otherwise: str, prefix: str = "") -> None:
    """An unknown key is named, with the nearest known one or else with the sentence `otherwise`."""
    for key in keys:
        if key not in known:
            from difflib import get_close_matches

            near = get_close_matches(key.lower(), list(known), 1)
            raise UsageError(f"there is no key {prefix}{key}. " + (f"Did you mean {near[0]}?" if near else otherwise))
