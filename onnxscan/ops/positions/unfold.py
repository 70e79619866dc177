"""Follow a track through a table of indices that cuts its axis into windows."""

import numpy as np

from onnxscan.graph.faults import Unknown
from onnxscan.graph.weights import Array
from onnxscan.ops.positions.limits import check_entries, check_phases
from onnxscan.ops.positions.taps import Taps, shifted
from onnxscan.ops.positions.track import Track


def unfolded(track: Track, positions: Array) -> tuple[Track, Taps]:
    """Give the new track, and what one window reads. Raises Unknown unless the windows are alike and evenly spaced.

    One axis of the table counts the windows and the other the taps of a window, and exporters write both orders. The
    windows are taken to lie along the axis that reaches further.
    """
    if np.ptp(positions[:, 0]) > np.ptp(positions[0]):
        windows = positions
        window_axis, tap_axis = track.axis, track.axis + 1
    else:
        windows = positions.T
        tap_axis, window_axis = track.axis, track.axis + 1
    step = int(windows[1, 0] - windows[0, 0])
    offsets = windows[0].tolist()
    if step == 0 or (np.diff(windows, axis=0) != step).any():
        raise Unknown
    check_phases(len(offsets))
    check_entries(track.ends.size // 2 * len(offsets))
    by_tap = [track.through(track.axis, shifted(offset, step), len(windows)) for offset in offsets]
    ends = np.stack([tap.ends for tap in by_tap], tap_axis)
    overlap = max(offsets) - min(offsets) >= abs(step)  # Else it is a plain split of the axis, as in a Reshape.
    result = Track(ends, window_axis, by_tap[0].stride, bounded=by_tap[0].bounded, guessed=overlap)
    return result.compact(ends), Taps((tuple(offsets),), step)
