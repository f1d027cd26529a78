"""The peers of training and embedding: plain float32 PyTorch with a DataLoader, on the same network.

Usage: python benchmarks/plain_torch.py steps PROTOCOL WIDTH EPOCHS,EPOCHS,EPOCHS
       python benchmarks/plain_torch.py embed MODEL.safetensors MANIFEST OUT.npy
"""

import csv
import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch.nn.functional import cross_entropy, normalize
from torch.utils.data import DataLoader, Dataset

import adpr_model


class Eyes(Dataset):
    def __init__(self, manifest, size, mirror=False):
        with open(manifest, newline="", encoding="utf-8") as file:
            self.rows = list(csv.DictReader(file))
        self.folder, self.size, self.mirror = Path(manifest).parent, size, mirror
        self.people = {name: n for n, name in enumerate(sorted({row["subject"] for row in self.rows}))}

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, index):
        row = self.rows[index]
        image = Image.open(self.folder / row["path"]).resize(self.size, Image.BILINEAR)
        pixels = torch.tensor(np.asarray(image)).permute(2, 0, 1).float()
        pixels = pixels.flip(2) if self.mirror and row["side"] == "left" else pixels
        return pixels, self.people[row["subject"]], {"female": 0, "male": 1}.get(row["gender"], -100)


def steps(protocol, width, epochs):
    """The paper's three steps in a closed world, with a pass over val after each epoch."""
    size = int(width), int(width) * 3 // 4
    train, val = (Eyes(Path(protocol, f"{split}.csv"), size) for split in ("train", "val"))
    model = adpr_model.ADPR(len(train.people), {"gender": 2}, size=size, batch_norm=True)
    pr, soft = {"shared", "pr", "pr_softmax"}, {"soft", "soft_heads"}
    plan = pr, soft, {"backbone", "shared", "pr", "jpr", "jpr_softmax"} | soft
    for blocks, count in zip(plan, map(int, epochs.split(",")), strict=True):
        for name, block in model.named_children():
            block.requires_grad_(name in blocks)
        optimizer = torch.optim.SGD([p for p in model.parameters() if p.requires_grad], 1e-3, 0.9, weight_decay=5e-4)
        for _ in range(count):
            model.train()
            for pixels, person, gender in DataLoader(train, 64, shuffle=True):
                output = model(pixels)
                identity = cross_entropy(output.pr_logits if blocks is pr else output.logits, person)
                attribute = cross_entropy(output.attributes["gender"], gender)
                optimizer.zero_grad()
                (identity if blocks is pr else attribute if blocks is soft else identity + attribute).backward()
                optimizer.step()
            with torch.no_grad():
                for pixels, _, _ in DataLoader(val, 64):
                    model.eval()(pixels)


@torch.inference_mode()
def embed(weights, manifest, out):
    model = adpr_model.load(weights)
    loader = DataLoader(Eyes(manifest, model.size, model.mirror), 64)
    np.save(out, torch.cat([normalize(model(pixels).embedding) for pixels, _, _ in loader]).numpy())


if __name__ == "__main__":
    {"steps": steps, "embed": embed}[sys.argv[1]](*sys.argv[2:])
