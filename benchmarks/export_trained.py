"""Export three trained models from the hub, each with a sample and other inputs, into models/big/trained.

Needs torch, transformers, sentencepiece, timm and scikit-image, whose photos are the ResNet's inputs.
"""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import skimage
import timm
import torch
import transformers

FOLDER = Path(__file__).parents[1] / "models/big/trained"
TEXTS = ["Translate to German: The house at the end of the road has been empty since last winter.", "Is it late?"]
OTHER_TEXTS = ["Summarize: Prices rose by 4.5% in March, the bank said, and wages did not follow them.", "No!"]


class Encoder(torch.nn.Module):
    def __init__(self, inner: torch.nn.Module) -> None:
        super().__init__()
        self.inner = inner

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
        return self.inner(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state


def export(
    name: str, module: torch.nn.Module, sample: Mapping[str, torch.Tensor], other: Mapping[str, torch.Tensor]
) -> None:
    path, names = FOLDER / f"{name}.onnx", list(sample)
    torch.onnx.export(module.eval(), tuple(sample.values()), path, input_names=names, opset_version=17, dynamo=False)
    for suffix, inputs in ((".npz", sample), (".other.npz", other)):
        np.savez(path.with_suffix(suffix), **{key: inputs[key].numpy() for key in names})


def export_encoder(repository: str, kind: type) -> None:
    tokenizer = transformers.AutoTokenizer.from_pretrained(repository)
    tokens = tokenizer(TEXTS, padding=True, return_tensors="pt")
    length = tokens["input_ids"].shape[1]
    other = tokenizer(OTHER_TEXTS, padding="max_length", truncation=True, max_length=length, return_tensors="pt")
    module = Encoder(kind.from_pretrained(repository, attn_implementation="eager"))
    export(repository.split("/")[1], module, {key: tokens[key] for key in ("input_ids", "attention_mask")}, other)


def as_an_input(photo: np.ndarray) -> dict[str, torch.Tensor]:
    normalised = (skimage.transform.resize(photo, (224, 224)) - 0.45) / 0.225
    return {"image": torch.tensor(normalised, dtype=torch.float32).permute(2, 0, 1)[None]}


if __name__ == "__main__":
    FOLDER.mkdir(parents=True, exist_ok=True)
    export_encoder("google/flan-t5-small", transformers.T5EncoderModel)
    export_encoder("sentence-transformers/all-MiniLM-L6-v2", transformers.AutoModel)
    resnet = timm.create_model("resnet18.a1_in1k", pretrained=True)
    export("resnet18", resnet, as_an_input(skimage.data.chelsea()), as_an_input(skimage.data.astronaut()))
