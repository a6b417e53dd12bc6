"""Trains an MLP on Fashion-MNIST with MindSpore's `Model.train`, from PageRecord files."""

from __future__ import annotations

import argparse
from pathlib import Path

import mindspore as ms
import numpy as np
from mindspore import nn

import fashion_mnist

BATCH_SIZE = 256


def prepare(batch: fashion_mnist.Columns) -> fashion_mnist.Columns:
    """`Model` takes the columns in order: the input, then the label."""
    images = batch["image"].reshape(-1, 784).astype(np.float32)
    return {"pixels": (images - 73) / 90, "label": batch["label"]}  # The training set's mean and deviation.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the converted files")
    parser.add_argument("--data", type=Path, default=fashion_mnist.DEBIAN_FOLDER, help="has the IDX files")
    parser.add_argument("--epochs", type=int, default=4)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)

    training, test = (
        fashion_mnist.open_part(options.data, options.folder, part) for part in ("train", "t10k")
    )
    dataset = training.shuffle(seed=0).batch(BATCH_SIZE, drop_remainder=True).map(prepare).to_mindspore()

    ms.set_seed(0)
    ms.set_context(mode=ms.GRAPH_MODE)
    network = nn.SequentialCell(
        nn.Dense(784, 256, activation="relu"),
        nn.Dense(256, 128, activation="relu"),
        nn.Dense(128, 100, activation="relu"),
        nn.Dense(100, 10),
    )
    progress = np.linspace(0, 1, options.epochs * dataset.get_dataset_size())
    rates = np.interp(progress, [0, 0.2, 1], [0.0002, 0.004, 0]).tolist()
    loss = nn.SoftmaxCrossEntropyWithLogits(sparse=True, reduction="mean")
    model = ms.Model(network, loss, nn.Adam(network.trainable_params(), rates), metrics={"accuracy"})

    model.train(options.epochs, dataset)  # Each epoch has an order of its own.
    result = model.eval(test.batch(1000).map(prepare).to_mindspore())
    print(f"test accuracy: {result['accuracy']:.4f}")


if __name__ == "__main__":
    main()
