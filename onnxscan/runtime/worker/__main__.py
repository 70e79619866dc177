"""Do the job in the folder named on the command line, and leave the result beside it."""

import json
import os
import sys
import threading
from importlib import import_module
from pathlib import Path

from onnxscan.runtime.worker.cuda import CudaUnusable, check_driver


def _exit_with_parent() -> None:
    os.read(0, 1)  # The parent holds this pipe open and never writes.
    os._exit(1)


def main() -> None:
    if sys.platform != "win32":  # There, a pending read of stdin can block the loading of libraries.
        threading.Thread(target=_exit_with_parent, daemon=True).start()
    folder = Path(sys.argv[1])
    job = json.loads((folder / "job.json").read_text("utf-8"))
    try:
        if job["gpu"] is not None:
            check_driver(job["gpu"])  # Before the slow imports: this is how most machines learn to use the CPU.
        module, function = job["task"].split(":")
        result = {"value": getattr(import_module(module), function)(job)}
    except CudaUnusable as error:
        result = {"no_cuda": str(error)}
    except Exception as error:  # onnxruntime's errors share no base class.
        result = {"error": f"{type(error).__name__}: {error}"}
    (folder / "result.json").write_text(json.dumps(result), "utf-8")


if __name__ == "__main__":
    main()
