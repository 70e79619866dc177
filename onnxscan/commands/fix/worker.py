"""What a child process asks of onnx itself. Both tasks hold the whole model, and may take long or crash."""

from pathlib import Path

import numpy as np
import onnx

from onnxscan.runtime.provider import Context
from onnxscan.runtime.tasks import ModelFile, SampleRuns


def complaint(job: ModelFile, context: Context) -> str | None:
    try:
        onnx.checker.check_model(job["model"], full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        return str(error).strip().splitlines()[0]
    return None


def evaluate(job: SampleRuns, context: Context) -> list[dict[str, str]]:
    """Run each sample in ONNX's reference implementation, and give the file of each output."""
    from onnx.reference import ReferenceEvaluator

    evaluator = ReferenceEvaluator(onnx.load(job["model"]))
    found = []
    for number, files in enumerate(job["samples"]):
        results = evaluator.run(None, {name: np.load(path) for name, path in files.items()})
        paths = [str(Path(context.folder, f"{job['prefix']}{number}_{place}.npy")) for place in range(len(results))]
        for path, result in zip(paths, results, strict=True):
            np.save(path, result)
        found.append(dict(zip(evaluator.output_names, paths, strict=True)))
    return found
