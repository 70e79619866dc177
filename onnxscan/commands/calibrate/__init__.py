"""Time small kernels on this machine, and describe it as a target."""
