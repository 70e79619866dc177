"""What a release of onnxruntime does with one node: which provider runs it, or why none can."""

from enum import Enum, auto
from typing import Any, NamedTuple

from onnx import TensorProto

from onnxscan.backends.kernels.fused_graph import is_removed
from onnxscan.backends.kernels.plan import FLOAT_TYPES
from onnxscan.backends.onnxruntime.attribute_limits import left_by, refused_by
from onnxscan.backends.onnxruntime.releases.table import Release, Schema, is_own_domain
from onnxscan.backends.onnxruntime.usage import Usage, plain_name, tensor_of, usage_of
from onnxscan.graph.faults import NO_RESULT
from onnxscan.graph.ir import Operation
from onnxscan.infer.walk import expand
from onnxscan.ops.entry import MS
from onnxscan.ops.onnx_shapes import schema_in_force
from onnxscan.runtime.provider import CPU, CUDA, ProviderKind

FLOAT, FLOAT16 = tensor_of(TensorProto.FLOAT), tensor_of(TensorProto.FLOAT16)
_CONVERTIBLE = tuple(map(tensor_of, FLOAT_TYPES.values()))
_DOUBLE = tensor_of(TensorProto.DOUBLE)
_MADE_OF_PLAIN_OPERATORS = (MS + "FastGelu", MS + "QuickGelu")
"""onnxruntime has function bodies for these, whose operators all take float64."""
_TAKE_ANY_ATTRIBUTE = ("LayerNormalization", "SimplifiedLayerNormalization")


class Outcome(Enum):
    ON_CUDA = auto()
    ON_THE_CPU = auto()
    NEEDS_A_LIBRARY = auto()
    NO_OPERATOR = auto()
    BREAKS_THE_SCHEMA = auto()
    NO_KERNEL = auto()
    REFUSED_BY_ITS_KERNEL = auto()
    UNKNOWN = auto()
    """It has no kernel, and the installed onnx is too old to tell whether it has a function body."""


_RUNS_ON = {CPU: Outcome.ON_THE_CPU, CUDA: Outcome.ON_CUDA}


class KernelMatch(NamedTuple):
    outcome: Outcome
    usage: Usage
    op: Operation | None
    """These two are of the node itself, or of the node in its function body that decides."""
    detail: str = ""

    @property
    def is_refusal(self) -> bool:
        return self.outcome not in (Outcome.ON_CUDA, Outcome.ON_THE_CPU, Outcome.UNKNOWN)


class Support:
    def __init__(self, release: Release, provider: ProviderKind, float_type: int | None = None) -> None:
        """With a `float_type`, nodes are judged as if converted to it, wherever they would then still load."""
        self.release, self.provider, self._converted_to = release, provider, float_type
        self._float_type = float_type and tensor_of(float_type)
        self._verdicts: dict[Usage, KernelMatch] = {}

    def in_release(self, release: Release) -> "Support":
        return Support(release, self.provider, self._converted_to)

    def verdict(self, usage: Usage, op: Operation | None) -> KernelMatch:
        """`op` is any node of that usage."""
        if usage not in self._verdicts:
            self._verdicts[usage] = self._judged(usage, op)
        return self._verdicts[usage]

    def _judged(self, usage: Usage, op: Operation | None) -> KernelMatch:
        schema = self.release.schema(usage.config.key, usage.opset)
        if schema is None or schema.is_deprecated:
            is_own = is_own_domain(usage.config.domain)
            return KernelMatch(Outcome.NEEDS_A_LIBRARY if is_own else Outcome.NO_OPERATOR, usage, op)
        if breach := _breach_of(schema, usage):
            return KernelMatch(Outcome.BREAKS_THE_SCHEMA, usage, op, breach)
        return self.in_any_form(usage, op, schema)

    def in_any_form(self, usage: Usage, op: Operation | None, schema: Schema) -> KernelMatch:
        """As if its attributes and inputs were those that the schema asks for."""
        if self._float_type and (converted := usage.retyped(_CONVERTIBLE, self._float_type, schema)) != usage:
            verdict = self._placed(converted, op, schema)
            if not verdict.is_refusal:
                return verdict
        return self._placed(usage, op, schema)

    def _placed(self, usage: Usage, op: Operation | None, schema: Schema) -> KernelMatch:
        """The runtime tries the provider, the CPU, the operator's function body, and last the CPU between casts."""
        for provider in dict.fromkeys([self.provider, CPU]):
            if usage.has_kernel(self.release, provider, schema) and not (op and left_by(provider, op)):
                if op and (limit := refused_by(CPU if usage.is_constant else provider, op)):  # The CPU folds those.
                    return KernelMatch(Outcome.REFUSED_BY_ITS_KERNEL, usage, op, limit.what)
                return KernelMatch(_RUNS_ON[provider], usage, op)
        if inlined := self._inlined(usage, op, schema):
            return inlined
        widened = usage.retyped([FLOAT16], FLOAT, schema)
        runs_widened = FLOAT16 in usage.inputs and widened.has_kernel(self.release, CPU, schema)
        return KernelMatch(Outcome.ON_THE_CPU if runs_widened else Outcome.NO_KERNEL, usage, op)

    def _inlined(self, usage: Usage, op: Operation | None, schema: Schema) -> KernelMatch | None:
        """The worst verdict on the nodes of its function body. None if it has no body."""
        config = usage.config
        known: Any = schema_in_force(config.op_type, config.domain, usage.opset)
        if config.domain == "" and schema.since > 1 and (known is None or known.since_version < schema.since):
            return KernelMatch(Outcome.UNKNOWN, usage, op)
        on_its_device = KernelMatch(_RUNS_ON[self.provider], usage, op)
        if config.key in _MADE_OF_PLAIN_OPERATORS and usage.inputs[0] == _DOUBLE:
            return on_its_device
        try:
            body = op and expand(op, usage.opset)
        except NO_RESULT:  # It has a body, which cannot be written out for these inputs.
            return on_its_device
        if not body or (known and known.has_function and self._is_outdated(body.ops, usage.opset)):
            return None
        verdicts = []
        for inner in [each for each in body.ops if not each.node.stored]:
            inner_usage = usage_of(inner)
            verdict = self.verdict(
                inner_usage._replace(opset=usage.opset) if not inner.node.domain else inner_usage, inner
            )
            is_folded = inner.free
            if not is_removed(inner) and (verdict.is_refusal or not is_folded):
                verdicts.append(verdict)
        return max(verdicts, key=lambda each: (each.is_refusal, each.outcome.value), default=on_its_device)

    def _is_outdated(self, body: list[Operation], opset: int) -> bool:
        """A fixed body is not used in an opset in which one of its operators has changed."""
        return any(op.node.opset < since <= opset for op in body for since in self.release.versions(op.key))


def _breach_of(schema: Schema, usage: Usage) -> str | None:
    """It follows the operator's name in a sentence."""
    if len(usage.inputs) not in schema.input_counts:
        return f"with {len(usage.inputs)} inputs"
    if len(usage.outputs) not in schema.output_counts:
        return f"with {len(usage.outputs)} outputs"
    names = [str(attribute.name) for attribute in usage.config.proto.attribute]
    if usage.config.key not in _TAKE_ANY_ATTRIBUTE:
        for name in names:
            if name not in schema.attributes and not name.startswith("__"):
                return f"with the attribute {name}"
    for name, is_required in schema.attributes.items():
        if is_required and name not in names:
            return f"without the attribute {name}"
    bound: dict[str, str] = {}
    for parameter, type_name in usage.arguments(schema):
        if type_name not in schema.allowed(parameter):
            return f"with {plain_name(type_name)} for {parameter.name}"
        is_mixed = usage.config.has_bodies or parameter.type == "V"  # The lists of control flow hold any types.
        if bound.setdefault(parameter.type, type_name) != type_name and not is_mixed:
            return f"on {plain_name(bound[parameter.type])} and {plain_name(type_name)} together"
    return None
