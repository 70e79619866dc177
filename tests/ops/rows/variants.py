"""Operators that ONNX has dropped, and onnxruntime's small additions."""

import numpy as np

from tests.ops.row import MS, Row

IMAGE = "float[1,2,4,6]"

ROWS = [
    Row("Scale<scale=2.0>(x)", IMAGE, opset=9, flops=48),
    Row("Affine<alpha=2.0, beta=1.0>(x)", IMAGE, opset=9, flops=48 * 2),
    Row("ImageScaler<scale=2.0, bias=[1.0, 2.0]>(x)", IMAGE, opset=9, flops=48 * 2, params=0),
    Row("ScaledTanh<alpha=2.0, beta=3.0>(x)", IMAGE, opset=9, flops=48 * (1 + 2)),
    Row("ParametricSoftplus<alpha=2.0, beta=3.0>(x)", IMAGE, opset=9, flops=48 * (3 + 2)),
    Row("Crop<border=[1,0,2,1]>(x)", IMAGE, opset=9, dmas=2 * 18),
    Row("Crop<border=[1,0,0,0], scale=[2,5]>(x)", IMAGE, opset=9, dmas=2 * 20),
    Row("DynamicSlice(x, start, end, axis)", IMAGE, {"start": [1], "end": [-1], "axis": [3]}, opset=9, dmas=2 * 32),
    Row("MemcpyFromHost(x)", IMAGE, dmas=2 * 48),
    Row("MemcpyToHost(x)", IMAGE, dmas=2 * 48),
    Row(MS + "Pad(x, pads)", "float[2,3]", {"pads": [0, 1, 2, 1]}, dmas=6 + 20),
    Row(MS + "Trilu(x)", "float[2,3]", dmas=6 + 6),
    Row(MS + "ExpandDims(x, axis)", "float[2,3]", {"axis": np.int32(-1)}, dmas=0),
    Row(MS + "GatherND(x, i)", "float[2,3,4]", {"i": [[0, 1]]}, dmas=4 + 2 + 4),
    Row(MS + "TorchEmbedding(w, x)", "int64[2,3]", {"w": (5, 4)}, params=20, shapes={"y": (2, 3, 4)}),
    Row(MS + "Range(start, end)", "float[1]", {"start": np.int64(2), "end": np.int64(7)}),
    Row(MS + "UnfoldTensor<dim=1, size=3, step=2>(x)", "float[2,8]", dmas=16 + 18),
    Row(
        MS + "Unique(x)", "float[4]", outputs="y, places, counts", feed=np.float32([1, 2, 2, 5]), run=True, flops=4 * 2
    ),
    Row(MS + "GridSample(x, grid)", IMAGE, {"grid": (1, 3, 5, 2)}, flops=30 * 7),
    Row(
        MS + "CropAndResize(x, boxes, images, size)",
        IMAGE,
        {"boxes": (3, 4), "images": np.int32([0, 0, 0]), "size": np.int32([2, 5])},
        flops=3 * 2 * 10 * 7,
    ),
    Row(
        MS + "MaxpoolWithMask<kernel_shape=[2,2]>(x, mask)",
        IMAGE,
        {"mask": np.ones((1, 2, 4, 6), np.int32)},
        flops=30 * (4 - 1),
    ),
    Row(
        MS + "ConvTransposeWithDynamicPads(x, w, pads)",
        IMAGE,
        {"w": (2, 5, 3, 3), "pads": [1, 0, 1, 0]},
        macs=48 * 5 * 9,
    ),
    Row(MS + "BiasDropout(x, b, x)", "float[2,3]", {"b": (3,)}, flops=6 * 2, params=3, shapes={"y": (2, 3)}),
    Row(MS + "ScaledSiLU(x)", "float[2,3]", flops=6 * (1 + 5)),
    Row(MS + "SwiGLU(x)", "float[2,6]", flops=6 * (5 + 1), shapes={"y": (2, 3)}),
    Row(MS + 'CDist<metric="euclidean">(x, w)', "float[2,3]", {"w": (5, 3)}, macs=30, flops=2 * (6 + 15) + 10 * 3),
    Row(MS + "Inverse(x)", "float[2,3,3]", flops=2 * 2 * 27),
    Row(
        MS + 'GemmFloat8<activation="RELU">(x, w)', "float[2,3]", {"w": (3, 5)}, macs=30, flops=10, shapes={"y": (2, 5)}
    ),
    Row(MS + "Rfft(x)", "float[3,8]", flops=3 * 5 * 8 * 3, shapes={"y": (3, 5, 2)}),
    Row(MS + "Irfft<signal_ndim=1>(x)", "float[3,5,2]", flops=3 * 5 * 8 * 3, shapes={"y": (3, 8)}),
    Row(MS + "ComplexMul(x, x)", "float[5,2]", flops=5 * 6, shapes={"y": (5, 2)}),
    Row(MS + "ComplexMulConj(x, x)", "float[5,2]", flops=5 * 6, shapes={"y": (5, 2)}),
    Row(MS + "DynamicTimeWarping(x)", "float[3,4]", feed=np.ones((3, 4), np.float32), run=True, flops=12 * 3),
    Row(MS + "MurmurHash3(x)", "int32[2,3]", dmas=6 + 6),
    Row(
        MS + 'Tokenizer<mark=0, mincharnum=1, pad_value="", separators=[" "]>(x)',
        "string[1]",
        feed=np.array(["two words"], object),
        run=True,
        dmas=1 + 2,
    ),
    Row(MS + "NGramRepeatBlock<ngram_size=2>(ids, x)", "float[1,6]", {"ids": [[1, 2, 1]]}, dmas=3 + 6 + 6),
]
