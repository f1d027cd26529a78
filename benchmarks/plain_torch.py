"""The peers of training and embedding: plain PyTorch with a DataLoader, on the same network.

Usage: python benchmarks/plain_torch.py steps PROTOCOL WIDTH EPOCHS,EPOCHS,EPOCHS
       python benchmarks/plain_torch.py default PROTOCOL
       python benchmarks/plain_torch.py embed MODEL.safetensors MANIFEST OUT.npy
"""

import csv
import os
import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch.nn.functional import cross_entropy, normalize
from torch.utils.data import DataLoader, Dataset

import adpr_model


class Eyes(Dataset):
    def __init__(self, manifest, size, mirror=False, transform=None):
        with open(manifest, newline="", encoding="utf-8") as file:
            self.rows = list(csv.DictReader(file))
        self.folder, self.size, self.mirror = Path(manifest).parent, size, mirror
        self.transform = transform
        self.people = {name: n for n, name in enumerate(sorted({row["subject"] for row in self.rows}))}

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, index):
        row = self.rows[index]
        image = Image.open(self.folder / row["path"]).resize(self.size, Image.BILINEAR)
        image = self.transform(image) if self.transform else image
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


def default(protocol):
    """The default recipe's epochs on a GPU, in bfloat16. All cores decode and augment, and nothing is stored."""
    from torchvision import transforms

    recipe = adpr_model.RECIPES["default"]
    jitter = transforms.Compose(
        [transforms.RandomAffine(6, (0.03, 0.03), (0.9, 1.1), 3), transforms.ColorJitter(0.3, 0.3, 0.5)]
    )
    train = Eyes(Path(protocol, "train.csv"), recipe.size, mirror=True, transform=jitter)
    val = Eyes(Path(protocol, "val.csv"), recipe.size, mirror=True)
    options = {"batch_size": 64, "num_workers": os.cpu_count() - 1, "pin_memory": True, "persistent_workers": True}
    train_batches, val_batches = DataLoader(train, shuffle=True, **options), DataLoader(val, **options)
    model = recipe.build(len(train.people), {"gender": 2}).cuda()
    optimizer = torch.optim.AdamW(model.parameters(), recipe.learning_rate, weight_decay=recipe.weight_decay)
    for _ in range(recipe.epochs[0]):
        model.train()
        losses = []
        for pixels, person, gender in train_batches:
            with torch.autocast("cuda", torch.bfloat16):
                output = model(pixels.cuda())
                loss = cross_entropy(output.logits, person.cuda())
                loss += cross_entropy(output.attributes["gender"], gender.cuda())
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
        with torch.no_grad():
            for pixels, _, _ in val_batches:
                model.eval()(pixels.cuda()).embedding.cpu()


@torch.inference_mode()
def embed(weights, manifest, out):
    model = adpr_model.load(weights)
    loader = DataLoader(Eyes(manifest, model.size, model.mirror), 64)
    np.save(out, torch.cat([normalize(model(pixels).embedding) for pixels, _, _ in loader]).numpy())


if __name__ == "__main__":
    {"steps": steps, "default": default, "embed": embed}[sys.argv[1]](*sys.argv[2:])
