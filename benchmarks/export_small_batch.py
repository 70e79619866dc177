"""Export the models of the published times at small batches, without weights, into models/big/small_batch.

Needs ultralytics, torchvision, and all that export_trained.py needs. Nothing is downloaded.
"""

import csv
import tempfile
from pathlib import Path

import onnx
import torch
import torchvision
import transformers
from export_timm import export, untrained, with_distinct_weights
from export_trained import Encoder
from timing import BIG, PUBLISHED
from ultralytics import YOLO

FOLDER = BIG / "small_batch"
LARGE = {"hidden_size": 1024, "num_hidden_layers": 24, "num_attention_heads": 16, "intermediate_size": 4096}


def save_without_weights(model: onnx.ModelProto, name: str) -> None:
    onnx.save(model, FOLDER / f"{name}.onnx", save_as_external_data=True, location="weights")
    (FOLDER / "weights").unlink()


def export_bert(name: str) -> None:
    config = transformers.BertConfig(**(LARGE if "large" in name else {}), attn_implementation="eager")
    module = Encoder(with_distinct_weights(transformers.BertModel(config))).eval()
    tokens, names = torch.ones(2, 16, dtype=torch.int64), ["input_ids", "attention_mask"]
    axes = {each: {0: "batch", 1: "sequence"} for each in names}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "bert.onnx")
        torch.onnx.export(
            module, (tokens, tokens.clone()), path, input_names=names, dynamic_axes=axes, opset_version=17, dynamo=False
        )
        save_without_weights(onnx.load(path), name)


def write_fused_bert(name: str) -> None:
    """BERT-base as onnxruntime's optimiser for transformers left it. Today's exports no longer match its patterns."""
    lines = ["x0, lengths = com.microsoft.EmbedLayerNormalization(ids, ids, words, places, kinds, scale, shift, ids)"]
    shapes = {"words": (30522, 768), "places": (512, 768), "kinds": (2, 768), "scale": (768,), "shift": (768,)}
    for n in range(12):
        lines.append(f"""
            a{n} = com.microsoft.Attention<num_heads=12>(x{n}, qkv{n}, qkv_bias{n}, lengths) b{n} = MatMul(a{n}, out{n})
            c{n} = com.microsoft.SkipLayerNormalization(b{n}, x{n}, scale, shift, shift) d{n} = MatMul(c{n}, up{n})
            e{n} = com.microsoft.BiasGelu(d{n}, up_bias{n}) f{n} = MatMul(e{n}, down{n})
            x{n + 1} = com.microsoft.SkipLayerNormalization(f{n}, c{n}, scale, shift, shift)""")
        shapes |= {f"qkv{n}": (768, 2304), f"qkv_bias{n}": (2304,), f"out{n}": (768, 768)}
        shapes |= {f"up{n}": (768, 3072), f"up_bias{n}": (3072,), f"down{n}": (3072, 768)}
    model = onnx.parser.parse_model(f"""<ir_version: 8, opset_import: ["" : 17, "com.microsoft" : 1]>
        bert (int32[batch, sequence] ids) => (float[batch, sequence, 768] x12) {{ {" ".join(lines)} }}""")
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(torch.zeros(x).numpy(), key) for key, x in shapes.items()
    )
    save_without_weights(model, name)


def export_yolo(name: str) -> None:
    detector = with_distinct_weights(YOLO(f"{name}.yaml").model).eval().fuse()
    detector.model[-1].export, detector.model[-1].format = True, "onnx"
    for module in detector.modules():
        if hasattr(module, "forward_split"):  # As its own exporter does.
            module.forward = module.forward_split
    export(detector, 640, FOLDER / f"{name}.onnx", has_open_batch=False)


if __name__ == "__main__":
    FOLDER.mkdir(parents=True, exist_ok=True)
    rows = csv.DictReader((PUBLISHED / "small_batch_times.csv").read_text("utf-8").splitlines())
    for name, family in {row["model"]: row["family"] for row in rows}.items():
        print(name, flush=True)
        if name == "bert_base_fused":
            write_fused_bert(name)
        elif family == "bert":
            export_bert(name)
        elif family == "yolo":
            export_yolo(name)
        elif name in torchvision.models.list_models():
            export(with_distinct_weights(torchvision.models.get_model(name)), 224, FOLDER / f"{name}.onnx")
        else:
            export(untrained(name), 224, FOLDER / f"{name}.onnx")
