"""Export full-size torchvision models, with random weights, into the ignored folder models/big.

Needs torch, torchvision and onnxscript: python models/export_big.py [NAME.ts | NAME.dynamo ...]
"""

import sys

import torch
import torchvision
from export_torch import HERE, export

DEFAULT = (
    "vgg16.ts",
    "vgg16.dynamo",
    "resnet50.ts",
    "resnet50.dynamo",
    "swin_t.ts",
    "swin_t.dynamo",
    "densenet121.ts",
    "inception_v3.ts",
)

if __name__ == "__main__":
    (HERE / "big").mkdir(exist_ok=True)
    for name in sys.argv[1:] or DEFAULT:
        torch.manual_seed(0)
        architecture = name.partition(".")[0]
        inception = architecture == "inception_v3"
        side, options = (299, {"init_weights": False}) if inception else (224, {})
        model = torchvision.models.get_model(architecture, **options)
        export(model, torch.zeros(2, 3, side, side), HERE / "big" / f"{name}.onnx", {0: "batch"})
