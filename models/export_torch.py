"""Export the small PyTorch models of this folder, once with each exporter.

Needs torch and onnxscript: python models/export_torch.py
"""

from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

HERE = Path(__file__).parent


def conv_block(channels_in: int, channels_out: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv3d(channels_in, channels_out, 3, padding=1, bias=False),
        nn.BatchNorm3d(channels_out),
        nn.ReLU(),
    )


class UNet3d(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encoder = conv_block(1, 8)
        self.pool = nn.MaxPool3d(2)
        self.middle = conv_block(8, 16)
        self.up = nn.ConvTranspose3d(16, 8, 4, stride=2, padding=1)
        self.decoder = conv_block(16, 8)
        self.head = nn.Conv3d(8, 2, 1)

    def forward(self, x: Tensor) -> Tensor:
        skip = self.encoder(x)
        up = self.up(self.middle(self.pool(skip)))
        return self.head(self.decoder(torch.cat([skip, up], dim=1)))


class AttentionBlock(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm = nn.LayerNorm(width)
        self.qkv = nn.Linear(width, 3 * width)
        self.mlp = nn.Sequential(nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width))

    def forward(self, x: Tensor) -> Tensor:
        batch, length, width = x.shape
        packed = self.qkv(self.norm(x)).reshape(batch, length, 3, self.heads, width // self.heads)
        mixed = nn.functional.scaled_dot_product_attention(*packed.permute(2, 0, 3, 1, 4))
        x = x + mixed.transpose(1, 2).reshape(batch, length, width)
        return x + self.mlp(x)


class Transformer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(100, 32)
        self.blocks = nn.ModuleList(AttentionBlock(32, 4) for _ in range(2))
        self.head = nn.Linear(32, 5)

    def forward(self, ids: Tensor) -> Tensor:
        x = self.embedding(ids)
        for block in self.blocks:
            x = block(x)
        return self.head(x.mean(dim=1))


def export(model: nn.Module, example: Tensor, path: Path, axes: dict[int, str]) -> None:
    """Write one file with embedded weights. The exporter is named by `path`: X.ts.onnx or X.dynamo.onnx."""
    with torch.no_grad():
        # Exporters merge or drop equal tensors, and a fresh model is full of zero biases.
        for parameter in model.parameters():
            parameter.add_(torch.randn_like(parameter) * 0.01)
    dynamo = path.name.endswith(".dynamo.onnx")
    open_axes = {"dynamic_shapes": (axes,)} if dynamo else {"dynamic_axes": {"input": axes}}
    torch.onnx.export(
        model.eval(),
        (example,),
        path,
        input_names=["input"],
        output_names=["output"],
        dynamo=dynamo,
        external_data=False,
        verbose=False,
        **open_axes,
    )
    if dynamo:
        drop_stack_traces(path)


def drop_stack_traces(path: Path) -> None:
    """The dynamo exporter records source paths of the exporting machine on every node."""
    model = onnx.load(path)
    for node in model.graph.node:
        for entry in [entry for entry in node.metadata_props if entry.key.endswith("stack_trace")]:
            node.metadata_props.remove(entry)
    onnx.save(model, path)


if __name__ == "__main__":
    for exporter in ("ts", "dynamo"):
        torch.manual_seed(0)
        export(UNet3d(), torch.zeros(2, 1, 32, 32, 32), HERE / f"unet3d.{exporter}.onnx", {0: "batch"})
        ids = torch.zeros(2, 16, dtype=torch.int64)
        export(Transformer(), ids, HERE / f"transformer.{exporter}.onnx", {0: "batch", 1: "sequence"})
