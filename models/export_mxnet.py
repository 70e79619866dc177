"""Export the MXNet models of this folder, or with --big VGG-16 into the ignored folder models/big.

MXNet cannot be imported beside numpy 2, so it gets an environment of its own:

    uv run --isolated --no-project -p 3.11 --with mxnet==1.9.1 --with numpy==1.23.5 \
        --with onnx==1.14.1 python models/export_mxnet.py
"""

import sys
import tempfile
from pathlib import Path
from typing import Any

import mxnet as mx
import numpy as np
import onnx
from mxnet.gluon import HybridBlock, nn, rnn

HERE = Path(__file__).parent


def conv_block(channels: int, prefix: str) -> nn.HybridSequential:
    block = nn.HybridSequential(prefix=prefix)
    with block.name_scope():
        block.add(nn.Conv3D(channels, 3, padding=1, use_bias=False), nn.BatchNorm(), nn.Activation("relu"))
    return block


class UNet3d(HybridBlock):
    """The same network as in export_torch.py."""

    def __init__(self) -> None:
        super().__init__()
        with self.name_scope():
            self.encoder = conv_block(8, "encoder_")
            self.pool = nn.MaxPool3D(2)
            self.middle = conv_block(16, "middle_")
            self.up = nn.Conv3DTranspose(8, 4, strides=2, padding=1, prefix="up_")
            self.decoder = conv_block(8, "decoder_")
            self.head = nn.Conv3D(2, 1, prefix="head_")

    def hybrid_forward(self, ops: Any, x: Any) -> Any:
        skip = self.encoder(x)
        up = self.up(self.middle(self.pool(skip)))
        return self.head(self.decoder(ops.concat(skip, up, dim=1)))


def tagger() -> nn.HybridSequential:
    net = nn.HybridSequential(prefix="tagger0_")
    with net.name_scope():
        net.add(rnn.LSTM(12, input_size=6), nn.Dense(3, flatten=False))
    return net


def export(net: HybridBlock, shape: tuple[int, ...], path: Path) -> None:
    net.initialize(mx.init.Xavier())
    net.hybridize()
    net(mx.nd.zeros(shape))
    with tempfile.TemporaryDirectory() as folder:
        net.export(f"{folder}/net")
        files = f"{folder}/net-symbol.json", f"{folder}/net-0000.params"
        mx.onnx.export_model(*files, [shape], [np.float32], str(path))


if __name__ == "__main__":
    # The exporter stamps the newest opset of the installed onnx, but writes LSTM and Split as at opset 13.
    onnx.defs.onnx_opset_version = lambda: 13
    mx.random.seed(0)
    if "--big" in sys.argv:
        (HERE / "big").mkdir(exist_ok=True)
        export(mx.gluon.model_zoo.vision.vgg16(), (1, 3, 224, 224), HERE / "big" / "vgg16.mxnet.onnx")
    else:
        export(UNet3d(), (1, 1, 32, 32, 32), HERE / "unet3d.mxnet.onnx")
        export(tagger(), (7, 2, 6), HERE / "lstm.mxnet.onnx")
