import copy

import pytest
import torch
from torch import nn

import onnxscan
from tests.support import codes, torch_macs


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU())
        self.head, self.unused = nn.Linear(4, 2), nn.Linear(5, 5)
        self.head.bias.requires_grad = False

    def forward(self, x):
        return self.head(self.stem(x).mean((2, 3)))


@pytest.mark.parametrize("example", [(1, 3, 8, 8), (3, 8, 8), torch.ones(1, 3, 8, 8), {"x": [1, 3, 8, 8]}])
def test_a_module_keeps_its_own_names_classes_and_parameters_and_is_unchanged(example, capfd):
    net = Net()
    net.head.eval()
    before = copy.deepcopy(net)
    report = onnxscan.scan(net, example)
    assert {row.path: (row.type, row.params, row.buffers) for row in report.modules} == {
        "": ("Net", 112 + 8 + 8 + 30, 2),
        "stem": ("Sequential", 120, 0),
        "stem.0": ("Conv2d", 112, 0),
        "stem.1": ("BatchNorm2d", 8, 0),
        "stem.2": ("ReLU", 0, 0),
        "head": ("Linear", 8, 2),
        "unused": ("Linear", 30, 0),
    }
    assert [part.training for part in net.modules()] == [part.training for part in before.modules()]
    assert all(torch.equal(tensor, before.state_dict()[name]) for name, tensor in net.state_dict().items())
    assert (report.totals.params, report.totals.macs) == (158, torch_macs(net, torch.ones(1, 3, 8, 8)))
    assert capfd.readouterr() == ("", "")


def test_shapes_become_ids_for_an_embedding_and_tied_weights_count_once(capsys):
    net = nn.Sequential(nn.Embedding(10, 4), nn.Linear(4, 10, bias=False))
    net[1].weight = net[0].weight
    report = onnxscan.summary(net, (2, 5))
    assert (report.totals.params, report.totals.macs, report.inputs[0].dtype) == (40, 10 * 40, "int64")
    assert "Embedding" in capsys.readouterr().out


class Branching(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc, self.calls = nn.Linear(3, 3), 0

    def forward(self, x, y):
        self.calls += 1
        return self.fc(x) if y.sum() > 0 else x


def test_a_forward_that_branches_on_its_data_is_traced():
    net = Branching()
    report = onnxscan.scan(net, (torch.ones(2, 3), torch.ones(1)))
    assert (report.totals.macs, report.modules[1].type, net.calls) == (18, "Linear", 0)
    assert codes(report) == ["traced"]


def test_a_failed_export_gives_the_cause():
    with pytest.raises(onnxscan.ModelError, match=r"Net cannot be exported: RuntimeError: .*to have 3 channels"):
        onnxscan.scan(Net(), (1, 5, 8, 8))
    with pytest.raises(onnxscan.UsageError, match="needs example inputs"):
        onnxscan.scan(Net())
    with pytest.raises(onnxscan.ModelError, match="proj_size"):
        onnxscan.scan(nn.LSTM(8, 16, proj_size=4), (5, 1, 8))


class Attending(nn.Module):
    def __init__(self):
        super().__init__()
        self.attention, self.frozen = nn.MultiheadAttention(4, 2), nn.Linear(4, 4).requires_grad_(False)

    def forward(self, x):
        return {"result": self.frozen(self.attention(x, x, x)[0]), "cache": object()}


def test_rows_add_up_where_a_parent_uses_its_childs_weights_and_other_objects_are_returned(capsys):
    net = Attending()
    report = onnxscan.summary(net, (None, 3, 4))
    assert [(row.path, row.params, row.buffers) for row in report.modules] == [
        ("", 80, 20),
        ("attention", 80, 0),
        ("frozen", 0, 20),
    ]
    assert (sum(node.params for node in report.nodes), net._forward_hooks) == (80, {})
    assert "Not trained" in capsys.readouterr().out


def small_net():
    return nn.Sequential(
        nn.Conv2d(3, 4, 3, padding=1), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(4, 2)
    )


def macs_of_the_small_net(batch, side):
    return batch * (side * side * 27 * 4 + 4 * 2)


def test_a_sweep_opens_the_dimensions_that_it_names():
    result = onnxscan.sweep(small_net(), (1, 3, 8, 8), {"batch": [1, 3], "height,width": [8, 20]})
    assert (result.model, result.formulas["macs"] is None) == ("Sequential", False)
    assert [row.totals.macs for row in result.rows] == [macs_of_the_small_net(n, s) for n in (1, 3) for s in (8, 20)]
    with pytest.raises(onnxscan.UsageError, match="Its dimensions are called batch"):
        onnxscan.sweep(small_net(), (1, 3, 8, 8), {"n": [1, 2]})


class PoolsWideInputs(nn.Module):
    def __init__(self):
        super().__init__()
        self.net = small_net()

    def forward(self, image):
        return self.net(nn.functional.avg_pool2d(image, 2) if image.shape[-1] > 32 else image)


def test_a_size_at_which_the_module_takes_other_steps_gets_no_figure():
    result = onnxscan.sweep(PoolsWideInputs(), (1, 3, 8, 8), {"height,width": [8, 20, 64]})
    assert [row.totals and row.totals.macs for row in result.rows] == [8 * 8 * 108 + 8, 20 * 20 * 108 + 8, None]
    assert "takes other steps" in result.rows[2].reason
    assert not any(result.formulas.values())
    with pytest.raises(onnxscan.UsageError, match="takes other steps"):
        onnxscan.fit(PoolsWideInputs(), "height,width", (1, 3, 8, 8), target="t4")


def test_a_meter_does_not_count_a_loop_of_the_example_at_another_length():
    class Stepwise(nn.Linear):
        def forward(self, x):
            return torch.stack([nn.functional.linear(x[:, step], self.weight) for step in range(x.shape[1])])

    meter = onnxscan.FlopMeter(Stepwise(8, 8), (2, 4, 8))
    meter.add(dims={"batch": 3})
    assert meter.totals.macs == 3 * 4 * 64
    with pytest.raises(onnxscan.UsageError, match="takes other steps"):
        meter.add((2, 32, 8))


def test_the_batch_is_found_behind_other_layers_and_in_a_state():
    class Tagger(nn.Module):
        def __init__(self):
            super().__init__()
            self.first, self.cell = nn.Linear(8, 8), nn.GRU(8, 4)

        def forward(self, x, states):
            return self.cell(self.first(x), states[0])[0]

    example = torch.zeros(5, 2, 8), [torch.zeros(1, 2, 4)]
    result = onnxscan.sweep(Tagger(), example, {"batch": [2, 7]})
    assert [row.totals.macs for row in result.rows] == [5 * batch * (64 + 3 * 4 * 12) for batch in (2, 7)]


def test_fit_check_and_precision_take_a_module():
    net, example = small_net(), torch.full((1, 3, 8, 8), 1e6)
    largest = onnxscan.fit(net, "batch", example, target="t4").dims["batch"]
    assert 1000 < largest < 16e9 / (4 * 7 * 64), "the input and the first map alone take that"
    assert onnxscan.check(net, example, dims={"batch": 2}).ran[0] == {"batch": 2}
    result = onnxscan.precision(net, example)
    assert (result.samples, result.safe) == (1, False), "the example's values pass the largest float16"


def test_a_meter_counts_a_module_at_other_sizes_than_its_example():
    meter = onnxscan.FlopMeter(small_net(), (1, 3, 8, 8))
    meter.add((5, 3, 12, 12))
    meter.add()
    assert meter.totals.macs == macs_of_the_small_net(5, 12) + macs_of_the_small_net(1, 8)
