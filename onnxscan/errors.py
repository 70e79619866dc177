"""The errors that bad input raises. Each message names the cause and, where there is one, the fix."""


class OnnxScanError(Exception):
    """Base class of every error that onnxscan raises on purpose."""


class ModelError(OnnxScanError):
    """A file cannot be read as an ONNX model, or its graph cannot be put in order."""


class UsageError(OnnxScanError):
    """An option, an input size or a file of settings is wrong."""


class RunError(OnnxScanError):
    """A model could not be executed."""


class DeviceError(OnnxScanError):
    """The device that was asked for cannot be used."""


class NodeFailed(RunError):
    """The model loaded, and one of its nodes failed on the values that it was given."""


class RunTimedOut(RunError):
    """A run was stopped at the limit that the user set."""
