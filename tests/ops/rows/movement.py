"""Views, copies, gathers and strings. With hardly any FLOPs, their DMAs are what tells them apart."""

import numpy as np

from tests.ops.row import Row

X = "float[2,6]"
UPDATES = {"i": [[0, 1, 2]] * 2, "u": (2, 3)}
WORDS = np.array(["a b c", "the"], object)

ROWS = [
    # Views, and what reads no elements
    Row("Identity(x)", X, dmas=0),
    Row("Reshape(x, s)", X, {"s": [3, -1]}, dmas=0, params=0),
    Row("Flatten<axis=2>(x)", "float[2,3,4]", dmas=0),
    Row("Squeeze(x, a)", "float[2,1,6]", {"a": [1]}, dmas=0),
    Row("Unsqueeze(x, a)", X, {"a": [1]}, dmas=0),
    Row("BitCast<to=6>(x)", X, opset=26, dmas=0),
    Row("Shape(x)", X, dmas=0),
    Row("Size(x)", X, dmas=0),
    Row("Constant<value_floats=[1.0,2.0]>()", X, dmas=0),
    Row("ConstantOfShape(s)", X, before="s = Shape(x)", dmas=12),
    Row("EyeLike(x)", X, dmas=12),
    # Copies
    Row("Cast<to=1>(x)", X, dmas=0),
    Row("Cast<to=6>(x)", X, dmas=12 + 12),
    Row("CastLike(x, like)", X, {"like": (3,)}, dmas=0),
    Row("CastLike(x, like)", X, {"like": [1, 2, 3]}, dmas=12 + 12),
    Row("Transpose(x)", X, dmas=12 + 12),
    Row("Trilu(x)", X, dmas=12 + 12),
    Row("Concat<axis=1>(x, c)", X, {"c": (2, 3)}, dmas=12 + 6 + 18),
    Row("Split(x, s)", "float[6,2]", {"s": [2, 4]}, outputs="y, z", dmas=12 + 4 + 8),
    Row("Expand(x, s)", X, {"s": [3, 1, 1]}, dmas=12 + 3 * 12),
    Row("Tile(x, r)", X, {"r": [2, 3]}, dmas=12 + 6 * 12),
    Row("Pad(x, p)", X, {"p": [0, 1, 1, 2]}, dmas=12 + 3 * 9),
    Row("CenterCropPad(x, s)", X, {"s": [4, 7]}, dmas=12 + 4 * 7),
    Row("DepthToSpace<blocksize=2>(x)", "float[1,8,2,3]", dmas=48 + 48),
    Row("SpaceToDepth<blocksize=2>(x)", "float[1,2,4,6]", dmas=48 + 48),
    Row("ReverseSequence<batch_axis=0, time_axis=1>(x, n)", X, {"n": [3, 6]}, dmas=12 + 2 + 12),
    Row("Compress<axis=0>(x, keep)", X, {"keep": [True, False]}, dmas=12 + 2 + 6),
    Row("OneHot(x, depth, values)", "int64[3]", {"depth": 5, "values": [0.0, 1.0]}, dmas=3 + 2 + 3 * 5),
    Row("MaxUnpool<kernel_shape=[2], strides=[2]>(x, i)", "float[1,1,3]", {"i": [[[0, 2, 5]]]}, dmas=3 + 3 + 6),
    # Gathers read what they take and their indices
    Row("Gather(t, x)", "int64[3]", {"t": (9, 4)}, dmas=12 + 3 + 12, params=9 * 4),
    Row("GatherElements<axis=1>(x, i)", X, {"i": [[0, 1], [2, 3]]}, dmas=4 + 4 + 4),
    Row("GatherND(x, i)", X, {"i": [[1]]}, dmas=6 + 1 + 6),
    Row("Slice(x, start, end, axis)", X, {"start": [1], "end": [3], "axis": [1]}, dmas=4 + 4),
    # Scatters
    Row("Scatter<axis=1>(x, i, u)", X, UPDATES, opset=9, dmas=12 + 6 + 6 + 12),
    Row("ScatterElements<axis=1>(x, i, u)", X, UPDATES, dmas=12 + 6 + 6 + 12),
    Row('ScatterElements<axis=1, reduction="add">(x, i, u)', X, UPDATES, flops=6),
    Row('ScatterND<reduction="mul">(x, i, u)', X, {"i": [[1]], "u": (1, 6)}, flops=6, dmas=12 + 1 + 6 + 12),
    Row("TensorScatter(x, u, i)", "float[1,2,9,4]", {"u": (1, 2, 1, 4), "i": [3]}, opset=24, dmas=8 + 1 + 8),
    # Strings and images
    Row("StringConcat(x, x)", "string[2]", feed=WORDS, dmas=2 + 2 + 2),
    Row('RegexFullMatch<pattern="t.*">(x)', "string[2]", feed=WORDS, dmas=2 + 2),
    Row(
        'StringNormalizer<stopwords=["the"], is_case_sensitive=1, locale="C">(x)',
        "string[2]",
        feed=WORDS,
        run=True,
        dmas=2 + 1,
    ),
    Row("StringSplit(x)", "string[2]", outputs="y, n", feed=WORDS, run=True, dmas=2 + 2 * 3 + 2),
    Row(
        'TfIdfVectorizer<mode="TF", min_gram_length=1, max_gram_length=1, max_skip_count=0, ngram_counts=[0], '
        "ngram_indexes=[0,1,2], pool_int64s=[1,2,3]>(x)",
        "int64[2,6]",
        dmas=12 + 2 * 3,
    ),
    # Only the bytes tell the image's size, and onnxruntime cannot decode them.
    Row("ImageDecoder(x)", "uint8[64]", macs=None, shapes={"y": (None, None, None)}),
]
