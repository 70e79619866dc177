"""Finished rows on disk, so that an audit resumes and rescans only what changed."""

import hashlib
import json
import pickle
from dataclasses import replace
from pathlib import Path

import onnx

from onnxscan.backends.onnxruntime.releases.installed import installed_versions
from onnxscan.commands.audit.job import Job, JobResult
from onnxscan.errors import UsageError
from onnxscan.support import version
from onnxscan.support.files import stamp, write_atomically


class RowCache:
    """One file for each model and set of options."""

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self.problem: str | None = None
        self._versions = _versions()

    def get(self, job: Job) -> JobResult | None:
        if self.folder is None:
            return None
        try:
            saved = json.loads(self._file(job).read_bytes())
            result: JobResult = saved["result"]
            unchanged = all(stamp(Path(file)) == then for file, then in result["stamps"].items())
            unchanged &= result["short_timeouts"] in ([], [job.timeout])
            return result if unchanged and saved["versions"] == self._versions else None
        except (OSError, ValueError, KeyError, TypeError):
            return None

    def put(self, job: Job, result: JobResult) -> None:
        if self.folder is None or not result.get("may_be_kept"):
            return
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            write_atomically(self._file(job), json.dumps({"result": result, "versions": self._versions}))
        except (OSError, UsageError) as error:
            self.problem = f"Results cannot be kept in {self.folder} ({error}), so this audit cannot be resumed."

    def _file(self, job: Job) -> Path:
        """The key is made of the whole job, so that no option can be forgotten. Few rows depend on the time-out."""
        assert self.folder is not None
        job = replace(job, trial_device=job.trial_device and replace(job.trial_device, timeout=None))
        return self.folder / f"{hashlib.sha256(pickle.dumps(job)).hexdigest()}.json"


def _versions() -> list[str]:
    return [version.__version__, onnx.__version__, *installed_versions()]
