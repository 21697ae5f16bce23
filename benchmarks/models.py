"""Measures `run --model` on public models: coverage, false alarms and planted faults.

    python benchmarks/models.py [--cases N] [--folder DIR] [--clean-only | --planted-only]

It fetches Xenova/all-MiniLM-L6-v2 and timm/resnet18.a1_in1k from the Hugging Face hub, so it needs
the packages huggingface_hub and safetensors.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

from measuring import campaign, heading, row
from planted.planting import interpreter

ORACLES = ("onnxruntime", "torch")
FAULTS = {
    "minilm.onnx": "softmax_of_long_row_omits_last",
    "resnet18.pt2": "wide_convolution_omits_last_channel",
}


def resnet18(weights):
    """torchvision's layout, which timm's weights follow."""
    from torch import nn

    class Block(nn.Module):
        def __init__(self, before, after):
            super().__init__()
            stride = after // before
            self.conv1 = nn.Conv2d(before, after, 3, stride, 1, bias=False)
            self.conv2 = nn.Conv2d(after, after, 3, 1, 1, bias=False)
            self.bn1, self.bn2 = nn.BatchNorm2d(after), nn.BatchNorm2d(after)
            parts = nn.Conv2d(before, after, 1, stride, bias=False), nn.BatchNorm2d(after)
            self.downsample = nn.Sequential(*parts) if stride > 1 else nn.Identity()

        def forward(self, x):
            y = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu()))
            return (y + self.downsample(x)).relu()

    model = nn.Sequential()
    model.conv1, model.bn1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False), nn.BatchNorm2d(64)
    model.act1, model.maxpool = nn.ReLU(), nn.MaxPool2d(3, 2, 1)
    for number, (before, after) in enumerate([(64, 64), (64, 128), (128, 256), (256, 512)], 1):
        model.add_module(f"layer{number}", nn.Sequential(Block(before, after), Block(after, after)))
    model.pool, model.flatten, model.fc = (
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(512, 1000),
    )
    model.load_state_dict(weights)
    return model.eval()


def fetch(folder):
    import torch
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    encoder = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    shutil.copy(encoder, folder / "minilm.onnx")
    model = resnet18(load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")))
    image = (torch.randn(1, 3, 224, 224),)
    torch.export.save(torch.export.export(model, image), folder / "resnet18.pt2")
    torch.onnx.export(model, image, folder / "resnet18.onnx", opset_version=11, dynamo=False)


def measure(model, spec, cases, label):
    words = f"--model {model} --oracle {spec} --cases {cases} --jobs 1 --seed 1 --memory 2GiB"
    cost, summary = campaign(words)
    facts, [lane] = summary["model"], summary["model"]["oracles"].values()
    found = [f"{f['id']} at {f['model_nodes'][0]}" for f in summary["findings"]]
    covered = f"{len(lane['covered'])} of {facts['nodes']}"
    cells = facts["windows"], covered, f"{cost.cpu:.0f}", ", ".join(found) or "none"
    row(model.name, label, *cells)


def main(folder, options):
    if not (folder / "resnet18.onnx").exists():
        fetch(folder)
    heading("Model", "Oracle", "Windows", "Nodes covered", "CPU seconds", "Findings")
    clean = {"minilm.onnx": ORACLES, "resnet18.onnx": ORACLES[:1], "resnet18.pt2": ORACLES[1:]}
    for name, oracles in () if options.planted_only else clean.items():
        for oracle in oracles:
            measure(folder / name, oracle, options.cases, oracle)
    for name, fault in () if options.clean_only else FAULTS.items():
        spec = f"torch,python={interpreter(fault, folder)}"
        measure(folder / name, spec, options.cases, f"torch with `{fault}` planted")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=80)
    parser.add_argument("--folder", type=Path, help="where the models are kept")
    parser.add_argument("--clean-only", action="store_true")
    parser.add_argument("--planted-only", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        main((options.folder or Path(temporary)).resolve(), options)
