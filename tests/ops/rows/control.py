"""Control flow, sequences and optionals. Only the nodes of a body cost anything."""

from tests.ops.row import Row

X = "float[2,6]"
PAIR = "s = SequenceConstruct(x, x)"
BRANCHES = """If<
    then_branch = cheap() => (float[2,6] a) { a = Neg(x) },
    else_branch = dear() => (float[2,6] b) { b = Softmax(x) }
>"""
LOOP = """Loop<body = body(int64 i, bool go, float[2,6] a) => (bool again, float[2,6] b, float[2,6] each) {
    again = Identity(go) b = Neg(a) each = Identity(b)
}>"""
SCAN = """Scan<num_scan_inputs=1, body = body(float[6] total, float[6] row) => (float[6] sum, float[6] each) {
    sum = Add(total, row) each = Identity(sum)
}>"""
MAP = "SequenceMap<body = body(float[2,6] a) => (float[2,6] b) { b = Neg(a) }>"

ROWS = [
    Row(BRANCHES + "(c)", X, {"c": True}, flops=12),
    Row(LOOP + "(n, c, x)", X, {"n": 3, "c": True}, outputs="y, all", flops=3 * 12),
    Row(SCAN + "(start, x)", X, {"start": (6,)}, outputs="y, all", flops=2 * 6),
    Row(MAP + "(s)", X, before=PAIR, flops=2 * 12),
    Row("SequenceEmpty()", X, dmas=0),
    Row("SequenceConstruct(x, x)", X, dmas=0),
    Row("SequenceInsert(s, x)", X, before=PAIR, dmas=0),
    Row("SequenceErase(s)", X, before=PAIR, dmas=0),
    Row("SequenceAt(s, i)", X, {"i": 1}, before=PAIR, dmas=0),
    Row("SequenceLength(s)", X, before=PAIR, dmas=0),
    Row("SplitToSequence(x)", X, dmas=12 + 2 * 6),
    Row("ConcatFromSequence<axis=0, new_axis=1>(s)", X, before=PAIR, dmas=2 * 12 + 24),
    Row("Optional(x)", X, dmas=0),
    Row("OptionalHasElement(o)", X, before="o = Optional(x)", dmas=0),
    Row("OptionalGetElement(o)", X, before="o = Optional(x)", dmas=0),
]
