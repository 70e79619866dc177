"""The copies between devices that a runtime adds where one kernel reads what another made elsewhere."""

from onnxscan.backends.kernels.fused_graph import COPY, DeviceKind, FusedGraph, Kernel, copy_of
from onnxscan.graph.ir import Tensor
from onnxscan.graph.signature import Role


def add_copies(fused: FusedGraph) -> None:
    """A tensor is copied once, however many kernels read it. The caller's inputs arrive where they are read."""
    devices = {kernel.device for kernel in fused.kernels}
    if len(devices) < 2:
        return
    for maker in list(fused.kernels):
        source = _source_of(maker, fused)
        if not source:
            continue
        for tensor in maker.writes:
            readers = [each for each in fused.readers.get(tensor, ()) if _needs_a_copy(each, tensor, maker)]
            if readers:
                on_the_cpu = source if maker.device is DeviceKind.CPU else readers[0]
                copy = fused.add(COPY, [], on_the_cpu.lead, [tensor], [copy_of(tensor)])
                copy.device = readers[0].device
                for reader in readers:
                    fused.redirect(reader, tensor, copy.writes)


def _needs_a_copy(reader: Kernel, tensor: Tensor, maker: Kernel) -> bool:
    """A GPU's kernel reads sizes and axes from the CPU's memory."""
    if reader.device is maker.device:
        return False
    return reader.device is DeviceKind.CPU or tensor not in reader.lead.given(Role.CONTROL)


def _source_of(kernel: Kernel | None, fused: FusedGraph) -> Kernel | None:
    """The kernel that really makes this one's result. None if that is an input or a weight, handed on."""
    while kernel and kernel.is_removed:
        kernel = fused.maker.get(kernel.reads[0]) if kernel.reads else None
    return kernel
