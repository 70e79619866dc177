"""Files on the Hugging Face Hub, named as hf://[TYPE/]OWNER/REPO[@REVISION]/PATH."""

import os
import re
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote

from onnxscan.errors import ModelError, UsageError

CONFIG_FILES = ("genai_config.json", "preprocessor_config.json", "config.json")

Answer = TypeVar("Answer")


_answers: ContextVar[dict[Hashable, Any] | None] = ContextVar("answers", default=None)


@contextmanager
def asking_once() -> Iterator[None]:
    """Inside the block the hub's answers are kept. They are not kept for longer, since a repository may change."""
    known = _answers.get()
    token = _answers.set({} if known is None else known)
    try:
        yield
    finally:
        _answers.reset(token)


def _answer(question: Hashable, ask: Callable[[], Answer]) -> Answer:
    """A refusal is an answer too."""
    known = _answers.get()
    if known is None:
        return ask()
    if question not in known:
        try:
            known[question] = ask()
        except ModelError as refusal:
            known[question] = refusal
    if isinstance(known[question], ModelError):
        raise known[question]
    answer: Answer = known[question]
    return answer


class Address(NamedTuple):
    repo: str
    revision: str | None
    path: PurePosixPath
    repo_type: str = "model"

    def __str__(self) -> str:
        repo = f"{self.repo}@{quote(self.revision, safe='')}" if self.revision else self.repo
        return "/".join(["hf:/", *[f"{self.repo_type}s"] * (self.repo_type != "model"), repo, *self.path.parts])

    def at(self, path: PurePosixPath) -> "Address":
        return self._replace(path=path)

    def files(self) -> list[PurePosixPath]:
        """All of the repository. Without a network, those that are in the cache."""
        return _answer(("files", self.at(PurePosixPath())), self._listed)

    def fetch(self) -> Path:
        return _answer(("fetch", self), self._fetched)

    def _listed(self) -> list[PurePosixPath]:
        with _hub(self) as hub:
            try:
                names = hub.list_repo_files(self.repo, revision=self.revision, repo_type=self.repo_type)
            except Exception as error:  # Its releases use different HTTP clients, whose errors share no base class.
                if _status_of(error) is not None or not (names := self._cached(hub)):
                    raise
                import logging

                logging.getLogger("onnxscan").warning("The hub cannot be reached, so only cached files are seen.")
        return list(map(PurePosixPath, names))

    def _cached(self, hub: Any) -> list[str]:
        with suppress(hub.errors.CacheNotFound):
            repos = [x for x in hub.scan_cache_dir().repos if (x.repo_id, x.repo_type) == (self.repo, self.repo_type)]
            for each in (revision for repo in repos for revision in repo.revisions):
                if (self.revision or "main") in (*each.refs, each.commit_hash):
                    return sorted(file.file_path.relative_to(each.snapshot_path).as_posix() for file in each.files)
        return []

    def _fetched(self) -> Path:
        with _hub(self) as hub:
            return Path(
                hub.hf_hub_download(self.repo, str(self.path), revision=self.revision, repo_type=self.repo_type)
            )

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
    hub, wrong = _library(text), f"{text} is no address on the hub. Write it as hf://OWNER/REPO/model.onnx"
    try:
        uri = hub.parse_hf_uri("hf://" + re.sub("/+", "/", text.removeprefix("hf:")).strip("/"))
    except hub.errors.HfUriError:
        raise UsageError(wrong) from None
    if uri.type == "bucket" or ".." in text.split("/"):
        raise UsageError(wrong)
    return Address(uri.id, uri.revision, PurePosixPath(uri.path_in_repo), uri.type)


def _library(address: object) -> Any:
    try:
        import huggingface_hub
        from huggingface_hub import errors, parse_hf_uri  # noqa: F401  # An old release lacks the parser.
    except ImportError:
        raise UsageError(f"{address} needs onnxscan's extra `hub`: pip install --upgrade huggingface_hub") from None
    return huggingface_hub


@contextmanager
def _hub(address: Address) -> Iterator[Any]:
    hub = _library(address)
    errors = hub.errors
    try:
        yield hub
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


def _status_of(error: BaseException) -> int | None:
    """None if the hub did not answer."""
    return getattr(getattr(error, "response", None), "status_code", None)


def _why_unreachable(error: BaseException) -> str:
    if (status := _status_of(error)) is not None:
        return f"the hub answers with the status {status}. Check the name, and that you have access"
    return f"the hub cannot be reached, or the file cannot be stored ({' '.join(str(error).split())[:200]})"
