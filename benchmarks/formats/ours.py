from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pagerecord as pr

NAME = f"PageRecord {pr.__version__}"
SCHEMA = {"image": {"type": "bytes"}, "label": {"type": "int32"}}


def write(folder: Path, rows: list[dict[str, Any]]) -> None:
    pr.write(folder / "set.prec", rows, SCHEMA, index=["label"])


def dicts(folder: Path) -> Iterable[dict[str, Any]]:
    return pr.open(folder / "set.prec").shuffle()


def batches(folder: Path, size: int) -> Iterable[Any]:
    return pr.open(folder / "set.prec").shuffle().batch(size)


def batch_rows(batch: Any) -> Iterable[tuple[bytes, int]]:
    return zip(map(bytes, batch["image"]), batch["label"].tolist(), strict=True)
