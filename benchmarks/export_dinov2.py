"""Export DINOv2-small from the hub at a fixed batch of 1, into models/big/trained. Needs torch and transformers."""

from pathlib import Path

import torch
import transformers

FOLDER = Path(__file__).parents[1] / "models/big/trained"


class Features(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.inner = transformers.AutoModel.from_pretrained("facebook/dinov2-small")

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        return self.inner(pixel_values=image).last_hidden_state


if __name__ == "__main__":
    FOLDER.mkdir(parents=True, exist_ok=True)
    example = (torch.zeros(1, 3, 224, 224),)
    torch.onnx.export(Features().eval(), example, FOLDER / "dinov2.onnx", input_names=["image"], dynamo=True)
