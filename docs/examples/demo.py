"""Converts Fashion-MNIST, appends to it, queries it and reads a shuffled epoch, checking every bit.

Usage: python demo.py [FOLDER]
"""

from __future__ import annotations

import contextlib
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import fashion_mnist
import pagerecord as pr
from fashion_mnist import Columns


def source(arguments: list[str]) -> tuple[Columns, Columns]:
    folder = Path(arguments[0]).expanduser() if arguments else fashion_mnist.DEBIAN_FOLDER
    if arguments or folder.is_dir():
        print(f"Fashion-MNIST from {folder}")
        return fashion_mnist.load(folder, "train"), fashion_mnist.load(folder, "t10k")
    print("Fashion-MNIST is not installed, so this is a generated sample of random pixels.")
    print("For the real one: `apt install dataset-fashion-mnist`, or `make demo DATA=folder`.")
    return fashion_mnist.generate(60_000, seed=0), fashion_mnist.generate(10_000, seed=1)


@contextlib.contextmanager
def timed(what: str, rows: int) -> Iterator[None]:
    start = time.perf_counter()
    yield
    seconds = time.perf_counter() - start
    print(f"{what:<34}{rows:>7,} rows {seconds * 1000:>8.1f} ms {rows / seconds:>12,.0f} rows/s")


def check(what: str, found: Columns, expected: Columns, ids: np.ndarray) -> None:
    if not all(np.array_equal(found[name], expected[name][ids]) for name in expected):
        sys.exit(f"{what}: the rows differ from the source")


def run(path: Path, train: Columns, test: Columns) -> None:
    both = {name: np.concatenate([train[name], test[name]]) for name in train}
    total = len(both["label"])

    with timed("write, index and commit", len(train["label"])), pr.FileWriter(path, shard_num=4) as writer:
        writer.add_schema(fashion_mnist.SCHEMA, "Fashion-MNIST")
        writer.add_index(["label"])
        writer.write_columns(train)

    with timed("append and commit", len(test["label"])), pr.FileWriter.open_for_append(path) as writer:
        writer.write_columns(test)

    ds = pr.open(path)
    wanted = np.flatnonzero(both["label"] == fashion_mnist.CLASSES.index("Sneaker"))
    with timed('where(label="Sneaker"), and read', len(wanted)):
        sneakers = ds.where(label="Sneaker")
        found = sneakers.take(range(len(sneakers)))
    check("query", found, both, wanted)

    with timed("shuffled epoch, batches of 256", total):
        for _ in ds.shuffle(seed=0).batch(256):
            pass
    with timed("shuffled epoch, dicts", total):
        for _ in ds.shuffle(seed=0):
            pass

    # The order depends on the seed and the number of rows alone, so a set of row ids shows it.
    pr.write(path.with_name("ids.prec"), {"id": ds.row_ids})
    order = next(iter(pr.open(path.with_name("ids.prec")).shuffle(seed=0).batch(total)))["id"]
    batches = list(ds.shuffle(seed=0).batch(256))
    check("epoch", {name: np.concatenate([one[name] for one in batches]) for name in both}, both, order)
    check("order", {"id": np.sort(order)}, {"id": np.arange(total)}, np.arange(total))
    print(f"{ds!r}\nAll {total:,} rows came back bit for bit.")


def main(arguments: list[str]) -> None:
    try:
        train, test = source(arguments)
    except (OSError, ValueError) as error:
        sys.exit(str(error))
    with tempfile.TemporaryDirectory() as folder:
        run(Path(folder) / "fashion.prec", train, test)


if __name__ == "__main__":
    main(sys.argv[1:])
