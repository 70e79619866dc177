"""The devices that are known by name."""

from onnxscan.errors import UsageError
from onnxscan.report.targets import TargetFile, TargetList
from onnxscan.stored.find_target import own_folder, read_named, target_files, uncalibrated_cpu
from onnxscan.stored.target_files import as_dict
from onnxscan.support.outputs import protect


def targets() -> TargetList:
    """List the devices that `target` takes by name: this machine's CPU, the bundled GPUs, and your own files."""
    files = target_files()
    protect(*files.values())
    found, notes = {"cpu": uncalibrated_cpu()}, []
    for name, path in files.items():
        try:
            found[name] = read_named(name, path)
        except UsageError as error:
            notes.append(f"Left out: {error}")
    listed = tuple(TargetFile(**as_dict(target)) for target in found.values())
    return TargetList(targets=listed, own_folder=str(own_folder()), notes=tuple(notes))
