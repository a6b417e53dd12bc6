"""Trains an MLP on Fashion-MNIST in PyTorch, from PageRecord files. Stop it at any time and run it again:
it goes on from its last checkpoint, and ends with the weights that it would have had anyway."""

from __future__ import annotations

import argparse
import os
from pathlib import Path
from typing import Any

import torch
from torch import nn

import fashion_mnist
import pagerecord as pr

BATCH_SIZE = 256
CHECKPOINT_STEPS = 100


def pixels(images: torch.Tensor) -> torch.Tensor:
    return (images.flatten(1) - 73.0) / 90.0  # The training set's mean and deviation.


def save(checkpoint: dict[str, Any], path: Path) -> None:
    """Replaces the previous checkpoint only once this one is whole."""
    staged = path.with_suffix(".staged")
    with staged.open("wb") as file:
        torch.save(checkpoint, file)
        file.flush()
        os.fsync(file.fileno())
    staged.replace(path)


def train(model: nn.Module, rows: pr.Reader, epochs: int, path: Path) -> None:
    dataset = rows.shuffle(seed=0).batch(BATCH_SIZE).to_torch()
    optimizer = torch.optim.Adam(model.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.004, total_steps=epochs * len(dataset))
    parts = {"model": model, "optimizer": optimizer, "schedule": schedule}

    first_epoch = 0
    if path.exists():
        checkpoint = torch.load(path)
        for name, part in parts.items():
            part.load_state_dict(checkpoint[name])
        dataset.resume(checkpoint["data"])
        first_epoch = checkpoint["data"]["epoch"]
        print(f"resuming after step {schedule.last_epoch}")

    for epoch in range(first_epoch, epochs):
        dataset.set_epoch(epoch)
        for steps, batch in enumerate(dataset, 1):
            loss = nn.functional.cross_entropy(model(pixels(batch["image"])), batch["label"].long())
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
            if schedule.last_epoch % CHECKPOINT_STEPS == 0:
                states = {name: part.state_dict() for name, part in parts.items()}
                save({**states, "data": dataset.state_after(steps)}, path)
                print(f"step {schedule.last_epoch}: loss {loss.item():.3f}", flush=True)


def accuracy(model: nn.Module, rows: pr.Reader) -> float:
    right = 0
    with torch.no_grad():
        for batch in rows.batch(1000).to_torch():
            right += int((model(pixels(batch["image"])).argmax(1) == batch["label"]).sum())
    return right / len(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the converted files, the checkpoint and the weights")
    parser.add_argument("--data", type=Path, default=fashion_mnist.DEBIAN_FOLDER, help="has the IDX files")
    parser.add_argument("--epochs", type=int, default=4)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)

    torch.manual_seed(0)
    torch.set_num_threads(1)  # Sums depend on the number of threads, and this model needs no more.
    model = nn.Sequential(
        *(nn.Linear(784, 256), nn.ReLU()),
        *(nn.Linear(256, 128), nn.ReLU()),
        *(nn.Linear(128, 100), nn.ReLU()),
        nn.Linear(100, 10),
    )
    training, test = (
        fashion_mnist.open_part(options.data, options.folder, part) for part in ("train", "t10k")
    )
    train(model, training, options.epochs, options.folder / "checkpoint.pt")
    save(model.state_dict(), options.folder / "weights.pt")
    print(f"test accuracy: {accuracy(model, test):.4f}")


if __name__ == "__main__":
    main()
