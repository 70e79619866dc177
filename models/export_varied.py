"""Export varied models, with random weights and an open batch, into the ignored folder models/big/varied.

Needs torch, torchvision, transformers, onnxscript and onnxruntime: python models/export_varied.py
"""

import numpy as np
import onnx
import torch
import torchvision
import transformers
from export_torch import HERE, conv_block, export
from onnxruntime import quantization
from torch import Tensor, nn

FOLDER = HERE / "big" / "varied"

CLASSIFIERS = """resnet34.ts squeezenet1_1.ts googlenet.ts mobilenet_v3_large.ts shufflenet_v2_x1_0.ts mnasnet1_0.dynamo
    efficientnet_b1.dynamo regnet_x_800mf.ts densenet121.dynamo convnext_tiny.dynamo swin_v2_t.ts vit_b_32.ts"""


class UNet(nn.Module):
    def __init__(self, widths: tuple[int, ...] = (16, 32, 64)) -> None:
        super().__init__()
        self.down = nn.ModuleList(map(conv_block, (1, *widths), widths))
        self.up = nn.ModuleList(nn.ConvTranspose3d(2 * width, width, 2, stride=2) for width in widths[-2::-1])
        self.merge = nn.ModuleList(conv_block(2 * width, width) for width in widths[-2::-1])
        self.head = nn.Conv3d(widths[0], 3, 1)

    def forward(self, x: Tensor) -> Tensor:
        skips = [self.down[0](x)]
        for block in self.down[1:]:
            skips.append(block(nn.functional.max_pool3d(skips[-1], 2)))
        x = skips.pop()
        for up, merge in zip(self.up, self.merge, strict=True):
            x = merge(torch.cat([skips.pop(), up(x)], dim=1))
        return self.head(x)


class FirstOutput(nn.Module):
    def __init__(self, inner: nn.Module) -> None:
        super().__init__()
        self.inner = inner

    def forward(self, x: Tensor) -> Tensor:
        return next(iter(self.inner(x).values()))


class Images(quantization.CalibrationDataReader):
    def __init__(self) -> None:
        self.left = [{"input": np.random.default_rng(0).random((2, 3, 224, 224), np.float32)}]

    def get_next(self) -> dict[str, np.ndarray] | None:
        return self.left.pop() if self.left else None


def others() -> dict[str, tuple[nn.Module, Tensor]]:
    text = {"hidden_size": 384, "num_hidden_layers": 4, "num_attention_heads": 6, "intermediate_size": 1536}
    ids, segmentation = torch.zeros(2, 256, dtype=torch.int64), torchvision.models.segmentation
    llama = transformers.LlamaConfig(vocab_size=8000, num_key_value_heads=2, use_cache=False, **text)
    gpt2 = transformers.GPT2Config(vocab_size=8000, n_embd=384, n_layer=4, n_head=6, use_cache=False)
    return {
        "unet3d.ts": (UNet(), torch.zeros(2, 1, 48, 48, 48)),
        "r2plus1d_18.dynamo": (torchvision.models.video.r2plus1d_18(), torch.zeros(2, 3, 4, 64, 64)),
        "mc3_18.ts": (torchvision.models.video.mc3_18(), torch.zeros(2, 3, 4, 64, 64)),
        "lraspp.ts": (FirstOutput(segmentation.lraspp_mobilenet_v3_large(weights_backbone=None)), image(320)),
        "bert.dynamo": (FirstOutput(transformers.BertModel(transformers.BertConfig(**text))), ids),
        "llama.dynamo": (FirstOutput(transformers.LlamaForCausalLM(llama)), ids),
        "gpt2.dynamo": (FirstOutput(transformers.GPT2Model(gpt2)), ids),
    }


def image(side: int = 224) -> Tensor:
    return torch.zeros(2, 3, side, side)


if __name__ == "__main__":
    FOLDER.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    for name in CLASSIFIERS.split():
        export(torchvision.models.get_model(name.partition(".")[0]), image(), FOLDER / f"{name}.onnx", {0: "batch"})
    for name, (model, example) in others().items():
        export(model, example, FOLDER / f"{name}.onnx", {0: "batch"})
    for name in ("resnet34", "squeezenet1_1"):
        quantization.quantize_static(FOLDER / f"{name}.ts.onnx", FOLDER / f"{name}.qdq.onnx", Images())
    bert = onnx.load(FOLDER / "bert.dynamo.onnx")
    del bert.graph.value_info[:]  # The quantiser transposes some weights, and would trip over their old shapes.
    quantization.quantize_dynamic(bert, FOLDER / "bert.int8.onnx")
