"""Resizing and sampling. A blend of n taps is 2n − 1 FLOPs."""

from tests.ops.row import Row

DOUBLE = {"s": [1.0, 1.0, 2.0, 2.0]}
REGIONS = {"rois": [[0.0, 0.0, 3.0, 3.0]] * 3, "batch": [0, 0, 0]}

ROWS = [
    Row('Resize(x, "", s)', "float[1,1,2,2]", DOUBLE, dmas=4 + 16, params=0),
    Row('Resize<mode="linear">(x, "", s)', "float[1,1,2,2]", DOUBLE, flops=16 * (2 * 2 * 2 - 1)),
    Row('Resize<mode="cubic">(x, "", "", s)', "float[1,1,4,4]", {"s": [1, 1, 4, 6]}, flops=24 * (2 * 4 - 1)),
    Row('Upsample<mode="linear">(x, s)', "float[1,1,2,2]", DOUBLE, opset=9, flops=16 * (2 * 2 * 2 - 1)),
    Row("GridSample(x, grid)", "float[1,2,4,4]", {"grid": (1, 3, 5, 2)}, flops=30 * (2 * 2 * 2 - 1)),
    Row('GridSample<mode="cubic">(x, grid)', "float[1,2,4,4]", {"grid": (1, 3, 5, 2)}, flops=30 * (2 * 4 * 4 - 1)),
    Row("AffineGrid(x, size)", "float[1,2,3]", {"size": [1, 7, 4, 5]}, flops=4 * 5 * 2 * (2 * 2)),
    Row(
        "RoiAlign<output_height=2, output_width=2, sampling_ratio=3>(x, rois, batch)",
        "float[1,2,6,6]",
        REGIONS,
        flops=3 * 2 * 4 * 3**2 * 8,
    ),
    Row("RoiAlign<output_height=2, output_width=2>(x, rois, batch)", "float[1,2,6,6]", REGIONS, flops=3 * 2 * 4 * 8),
    Row(
        "MaxRoiPool<pooled_shape=[2,2]>(x, rois)",
        "float[1,2,6,6]",
        {"rois": [[0.0, 0.0, 0.0, 3.0, 3.0]] * 3},
        flops=3 * 2 * 6 * 6,
    ),
    Row("Col2Im(x, image, block)", "float[1,8,9]", {"image": [4, 4], "block": [2, 2]}, flops=8 * 9),
]
