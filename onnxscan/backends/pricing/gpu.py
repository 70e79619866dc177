"""The roofline of a GPU."""

from collections.abc import Iterator

from onnxscan.backends import constants
from onnxscan.backends.pricing.matmuls import Matrix
from onnxscan.backends.pricing.roofline import Roofline, calibration_notes
from onnxscan.targets.rates import KernelClass


class GpuRoofline(Roofline):
    def notes(self) -> Iterator[str]:
        if self.target.calibration:
            yield "The predicted time rests on a calibration. On a GPU, its error has not been measured."
            yield from calibration_notes(self.target.calibration)
        else:
            yield (
                "The predicted time rests on PyTorch's published times at large batches on two GeForce GPUs. "
                "It is unchecked for onnxruntime, for small batches and for other GPUs."
            )

    def _tile(self, kernel_class: KernelClass, matrix: Matrix) -> tuple[int, int]:
        return constants.GPU_TILE_COLUMNS, constants.GPU_TILE_INNER

    def _padding(self, kernel_class: KernelClass, matrix: Matrix) -> float:
        if kernel_class is KernelClass.ATTENTION:
            return max(1, constants.QUERY_TILE / max(1, matrix.rows * matrix.sharing))
        return super()._padding(kernel_class, matrix)
