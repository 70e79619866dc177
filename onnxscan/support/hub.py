"""Files on the Hugging Face Hub, named as hf://OWNER/REPO[@REVISION]/PATH."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from onnxscan.errors import ModelError, UsageError

CONFIG_FILES = ("genai_config.json", "preprocessor_config.json", "config.json")


class Address(NamedTuple):
    repo: str
    revision: str | None
    path: PurePosixPath

    def __str__(self) -> str:
        repo = f"{self.repo}@{self.revision}" if self.revision else self.repo
        return "/".join(["hf:/", repo, *self.path.parts])

    def at(self, path: PurePosixPath) -> "Address":
        return self._replace(path=path)

    def files(self) -> list[PurePosixPath]:
        """All of the repository."""
        with _hub(self) as hub:
            return list(map(PurePosixPath, hub.list_repo_files(self.repo, revision=self.revision)))

    def fetch(self) -> Path:
        with _hub(self) as hub:
            return Path(hub.hf_hub_download(self.repo, str(self.path), revision=self.revision))

    def fetch_beside(self, names: Iterable[str]) -> None:
        """A name that leads out of this file's folder is passed over, as it would not be read."""
        for name in map(PurePosixPath, names):
            if not name.is_absolute() and ".." not in name.parts:
                self.at(self.path.parent / name).fetch()

    def fetch_with_configs(self) -> Path:
        """A repository keeps its exports beside its config files, or in a folder `onnx` below them."""
        path, folder = self.fetch(), self.path.parent
        for each in [folder, folder.parent] if folder.name == "onnx" else [folder]:
            for name in CONFIG_FILES:
                with suppress(ModelError):  # Most have only some of them.
                    self.at(each / name).fetch()
        return path


def address_of(given: object) -> Address | None:
    """None for anything that is not on the hub. pathlib makes one slash of the two."""
    text = str(given).replace("\\", "/") if isinstance(given, str | os.PathLike) else ""
    if not text.startswith("hf:/"):
        return None
    match = re.fullmatch(r"hf:/+([^/@]+/[^/@]+)(?:@([^/]+))?(?:/+(.*))?", text)
    if not match or ".." in text.split("/"):
        raise UsageError(f"{text} is no address on the hub. Write it as hf://OWNER/REPO/model.onnx")
    return Address(match[1], match[2], PurePosixPath(match[3] or ""))


@contextmanager
def _hub(address: Address) -> Iterator[Any]:
    try:
        import huggingface_hub
        from huggingface_hub import errors
    except ImportError:
        raise UsageError(f"{address} needs onnxscan's extra `hub`: pip install huggingface_hub") from None
    try:
        yield huggingface_hub
    except errors.LocalEntryNotFoundError as error:
        raise ModelError(f"cannot fetch {address}: {_why_unreachable(error.__cause__ or error)}") from None
    except errors.EntryNotFoundError:
        raise ModelError(f"{address} does not exist: the repository has no such file") from None
    except errors.GatedRepoError:
        raise ModelError(f"{address} is gated. Accept its terms on the hub, and log in with `hf auth login`") from None
    except errors.RepositoryNotFoundError:
        raise ModelError(f"the repository {address.repo} does not exist, or needs `hf auth login`") from None
    except errors.RevisionNotFoundError:
        raise ModelError(f"the repository {address.repo} has no revision {address.revision}") from None
    except errors.HFValidationError as error:
        raise UsageError(f"{address} is no address on the hub: {error}") from None
    except Exception as error:  # Its releases use different HTTP clients, whose errors share no base class.
        raise ModelError(f"cannot fetch {address}: {_why_unreachable(error)}") from None


def _why_unreachable(error: BaseException) -> str:
    if (status := getattr(getattr(error, "response", None), "status_code", None)) is not None:
        return f"the hub answers with the status {status}. Check the name, and that you have access"
    return f"the hub cannot be reached, or the file cannot be stored ({' '.join(str(error).split())[:200]})"
