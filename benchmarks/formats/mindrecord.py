"""MindSpore's MindRecord: two workers, and only the queried field indexed."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import mindspore
from mindspore.dataset import MindDataset
from mindspore.mindrecord import FileWriter

from harness import sync_folder

NAME = f"MindRecord {mindspore.__version__}"


def write(folder: Path, rows: list[dict[str, Any]]) -> None:
    writer = FileWriter(str(folder / "set.mindrecord"))
    writer.add_schema({"image": {"type": "bytes"}, "label": {"type": "int32"}})
    writer.add_index(["label"])
    writer.write_raw_data(rows)
    writer.commit()
    sync_folder(folder)


def _open(folder: Path) -> Any:
    return MindDataset(str(folder / "set.mindrecord"), num_parallel_workers=2, shuffle=True)


def dicts(folder: Path) -> Iterable[dict[str, Any]]:
    return _open(folder).create_dict_iterator(num_epochs=1, output_numpy=True)


def batches(folder: Path, size: int) -> Iterable[Any]:
    return _open(folder).batch(size).create_dict_iterator(num_epochs=1, output_numpy=True)


def batch_rows(batch: Any) -> Iterable[tuple[bytes, int]]:
    return zip((image.tobytes() for image in batch["image"]), batch["label"].tolist(), strict=True)
