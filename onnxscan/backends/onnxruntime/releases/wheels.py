"""The cards that each onnxruntime-gpu wheel has code for, as the headers of its Linux binaries list them."""

from onnxscan.backends.onnxruntime.releases.table import Release


def has_code_for(release: Release, capability: float) -> bool:
    """Up to 1.28 a wheel also holds PTX, which the driver compiles for any card that is newer."""
    if release.minor <= 20:
        return capability >= 5.2
    if release.minor <= 26:
        return capability >= 6.0
    if release.minor <= 28:
        return 7.5 <= capability <= 10.0 or capability >= 12.0
    return 7.5 <= capability < 10.0 or capability == 12.0
