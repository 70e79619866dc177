"""What the genai_config.json of an onnxruntime-genai folder says."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from onnxscan.graph.model import config_paths
from onnxscan.sizing.hints import config_entry, read_config
from onnxscan.support.outputs import protect

GENAI_CONFIG = "genai_config.json"

_COMPANIONS = "embedding", "vision", "speech", "audio_output"
"""The parts that are loaded together with the decoder."""
_DRAFTS = "draft", "mtp", "dflash2", "dspark"
"""Models that guess tokens for the decoder to check."""


@dataclass(frozen=True)
class GenaiConfig:
    """A model's genai_config.json. It has no entries if the model has no such file."""

    folder: Path = Path()
    entries: dict[str, Any] = field(default_factory=dict, hash=False)

    @classmethod
    def of_folder(cls, folder: Path) -> "GenaiConfig":
        protect(folder / GENAI_CONFIG)
        return cls(folder, read_config(folder / GENAI_CONFIG))

    @classmethod
    def beside(cls, model: Path) -> "GenaiConfig":
        found = (cls.of_folder(path.parent) for path in config_paths(model) if path.name == GENAI_CONFIG)
        return next((config for config in found if config.entries), cls())

    def entry(self, key: str) -> Any:
        return config_entry(self.entries, key)

    def size(self, key: str) -> int | None:
        value = self.entry(key)
        return value if type(value) is int and 0 < value < 1 << 31 else None

    @property
    def may_share(self) -> bool:
        """Whether the past and the present may be one buffer. A config that does not ask for that turns it off."""
        return bool(self.entry("search.past_present_share_buffer")) or not self.entries

    @property
    def chunk(self) -> int | None:
        """The most tokens of the prompt that one pass reads."""
        return self.size("search.chunk_size")

    def file_of(self, role: str) -> Path | None:
        name = self.entry(f"model.{role}.filename")
        return self.folder / name if _is_file_name(name) else None

    @property
    def companions(self) -> dict[str, str]:
        """The name of each further file that is loaded, with its part."""
        return {name: part for part in _COMPANIONS for name in _file_names(self.entry(f"model.{part}"))}

    @property
    def drafts(self) -> list[str]:
        return [name for part in _DRAFTS for name in _file_names(self.entry(f"model.{part}"))]

    @property
    def logits(self) -> str:
        return self._names("decoder.outputs").get("logits", "logits")

    def role_of(self, name: str, model: str = "decoder") -> str:
        """Find the key that gives an input its name, such as `input_ids` or `past_key_names`, or else use that name."""
        found = self._match(name, model)
        return found[0] if found else name.lower()

    def outputs_for(self, cache: str) -> list[str]:
        """List the names that the config gives to the output which this cache is fed from."""
        key, layer = self._match(cache, "decoder") or ("", "")
        key = key.replace("past", "present").removesuffix("_prev")
        templates = (self._names(f"{model}.outputs").get(key) for model in ("decoder", "encoder"))
        return [template.replace("%d", layer) for template in templates if template]

    def _match(self, name: str, model: str) -> tuple[str, str] | None:
        """Find an input's key, and its layer, whose number stands for `%d` in the name of a cache."""
        for key, pattern in self._inputs[model].items():
            if match := pattern.fullmatch(name):
                return key, next(iter(match.groups()), "")
        return None

    @cached_property
    def _inputs(self) -> dict[str, dict[str, re.Pattern[str]]]:
        def pattern(template: str) -> re.Pattern[str]:
            return re.compile(r"(\d+)".join(map(re.escape, template.split("%d", 1))))

        return {
            model: {key: pattern(template) for key, template in self._names(f"{model}.inputs").items()}
            for model in ("decoder", "encoder")
        }

    def _names(self, section: str) -> dict[str, str]:
        found = self.entry(f"model.{section}")
        return {key: name for key, name in found.items() if isinstance(name, str)} if isinstance(found, dict) else {}


def _is_file_name(name: object) -> bool:
    return isinstance(name, str) and bool(name) and not Path(name).is_absolute()


def _file_names(section: object) -> Iterator[str]:
    """Yield the names of a part's files. A part may be a pipeline of several."""
    if isinstance(section, dict):
        if _is_file_name(section.get("filename")):
            yield section["filename"]
        section = list(section.values())
    if isinstance(section, list):
        for inner in section:
            yield from _file_names(inner)
