import copy
import dataclasses
import pickle

import pytest

import onnxscan
from tests.support import MODELS


def test_a_report_is_frozen_data_that_can_be_copied_and_compared():
    report = onnxscan.scan(MODELS / "transformer.ts.onnx", sparsity=True)
    assert pickle.loads(pickle.dumps(report)) == copy.deepcopy(report) == report
    node = report.nodes[0]
    assert dataclasses.replace(node, macs=7) != node == dataclasses.replace(node)
    assert len({node, dataclasses.replace(node)}) == 1
    assert dataclasses.asdict(report)["nodes"][0]["name"] == node.name
    with pytest.raises(dataclasses.FrozenInstanceError):
        node.macs = 7
