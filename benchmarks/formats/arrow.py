"""Arrow IPC: one record batch, memory-mapped, `take`, and dicts built column by column. It has no index."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from harness import sync_folder

NAME = f"Arrow IPC {pa.__version__}"
SCHEMA = pa.schema([("image", pa.binary()), ("label", pa.int32())])


def write(folder: Path, rows: list[dict[str, Any]]) -> None:
    with pa.ipc.new_file(str(folder / "set.arrow"), SCHEMA) as writer:
        writer.write_batch(pa.RecordBatch.from_pylist(rows, SCHEMA))
    sync_folder(folder)


def dicts(folder: Path) -> Iterator[dict[str, Any]]:
    for batch in batches(folder, 1024):
        images, labels = (column.to_numpy(zero_copy_only=False).tolist() for column in batch.columns)
        yield from [{"image": image, "label": label} for image, label in zip(images, labels, strict=True)]


def batches(folder: Path, size: int) -> Iterator[Any]:
    table = pa.ipc.open_file(pa.memory_map(str(folder / "set.arrow"))).get_batch(0)
    order = pa.array(np.random.default_rng(0).permutation(table.num_rows))
    for start in range(0, len(order), size):
        yield table.take(order.slice(start, size))


def batch_rows(batch: Any) -> Iterable[tuple[bytes, int]]:
    return zip(batch["image"].to_pylist(), batch["label"].to_pylist(), strict=True)
