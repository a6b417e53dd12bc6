"""Between dicts and Arrow's columns, for the formats that are built on Arrow."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any

import pyarrow as pa

from workloads import Row, Workload


def _type_of(spec: dict[str, Any]) -> pa.DataType:
    kind = pa.binary() if spec["type"] == "bytes" else pa.type_for_alias(spec["type"])
    return pa.list_(kind) if "shape" in spec else kind


def to_batch(workload: Workload, rows: list[Row]) -> pa.RecordBatch:
    schema = pa.schema([(name, _type_of(spec)) for name, spec in workload.schema.items()])
    return pa.RecordBatch.from_struct_array(pa.array(rows, pa.struct(schema)))


@functools.cache
def _zipper(names: tuple[str, ...]) -> Callable[..., list[Row]]:
    """The comprehension that one would write for these fields, since `dict(zip(...))` is much slower."""
    items = ", ".join(f"{name!r}: v{number}" for number, name in enumerate(names))
    values = ", ".join(f"v{number}" for number in range(len(names)))
    return eval(f"lambda columns: [{{{items}}} for {values} in zip(*columns)]")


def to_dicts(batch: pa.RecordBatch | pa.Table) -> list[Row]:
    """Column by column. A list of numbers becomes a NumPy view."""
    columns = [column.to_numpy(zero_copy_only=False).tolist() for column in batch.columns]
    return _zipper(tuple(batch.schema.names))(columns)


def each_dict(batches: Iterable[pa.RecordBatch | pa.Table]) -> Iterator[Row]:
    return chain.from_iterable(map(to_dicts, batches))


def step_of(workload: Workload) -> int:
    """Rows to turn into dicts at a time: enough to spread the cost of a call, few enough for the cache."""
    return 16 if workload.large_rows else 1024
