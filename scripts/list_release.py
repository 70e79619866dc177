"""Print what this interpreter's onnxruntime knows, as JSON: list_release.py [MODEL...]

It is run by make_release_tables.py, in an environment that has only that release. It also tries to load each model.
"""

import json
import sys

import onnxruntime
from onnxruntime.capi import _pybind_state as state


def loads(path: str) -> bool:
    try:
        onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    except Exception:  # onnxruntime's errors share no base class.
        return False
    return True


def schema_of(schema: state.schemadef.OpSchema) -> dict[str, object]:
    return {
        "domain": schema.domain,
        "name": schema.name,
        "since": schema.since_version,
        "deprecated": schema.deprecated,
        "inputs": [[each.name, each.typeStr] for each in schema.inputs],
        "outputs": [[each.name, each.typeStr] for each in schema.outputs],
        "input_counts": [schema.min_input, schema.max_input],
        "output_counts": [schema.min_output, schema.max_output],
        "attributes": {name: attribute.required for name, attribute in schema.attributes.items()},
        "types": {each.type_param_str: each.allowed_type_strs for each in schema.type_constraints},
    }


def kernel_of(kernel: state.opkernel.KernelDef) -> dict[str, object]:
    return {
        "provider": kernel.provider,
        "domain": kernel.domain,
        "name": kernel.op_name,
        "versions": kernel.version_range,
        "types": kernel.type_constraints,
    }


if __name__ == "__main__":
    onnxruntime.set_default_logger_severity(4)
    listing = {
        "schemas": [schema_of(each) for each in state.get_all_operator_schema()],
        "kernels": [kernel_of(each) for each in state.get_all_opkernel_def()],
        "loads": {path: loads(path) for path in sys.argv[1:]},
    }
    print(json.dumps(listing))
