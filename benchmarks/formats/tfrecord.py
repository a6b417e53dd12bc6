"""TFRecord: uncompressed `Example`s, with arrays as raw bytes. It verifies checksums.

`tf.data` parses many records at a time, and dicts are built column by column.
"""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from harness import sync_folder
from workloads import Row, Workload

NAME = f"TFRecord {tf.__version__}"
FILE = "set.tfrecord"


def _stored_as(spec: dict[str, Any]) -> tf.DType:
    if "shape" in spec or spec["type"] in ("bytes", "string"):
        return tf.string
    return tf.float32 if spec["type"] == "float32" else tf.int64


def write(folder: Path, workload: Workload, rows: list[Row]) -> None:
    # One message, whose values are replaced, is several times faster than a new one for each row.
    example, slots = tf.train.Example(), []
    for name, spec in workload.schema.items():
        kind = {tf.string: "bytes_list", tf.float32: "float_list", tf.int64: "int64_list"}[_stored_as(spec)]
        values = getattr(example.features.feature[name], kind).value
        values.append(b"" if kind == "bytes_list" else 0)
        encode = np.ndarray.tobytes if "shape" in spec else str.encode if spec["type"] == "string" else None
        slots.append((name, values, encode))
    with tf.io.TFRecordWriter(str(folder / FILE)) as writer:
        for row in rows:
            for name, values, encode in slots:
                values[0] = encode(row[name]) if encode else row[name]
            writer.write(example.SerializeToString())
    sync_folder(folder)


def _decoded(spec: dict[str, Any], values: list[Any]) -> list[Any]:
    if "shape" in spec:
        return [np.frombuffer(value, spec["type"]) for value in values]
    return list(map(bytes.decode, values)) if spec["type"] == "string" else values


def in_order(folder: Path, workload: Workload) -> Iterator[Row]:
    schema = workload.schema
    features = {name: tf.io.FixedLenFeature([], _stored_as(spec)) for name, spec in schema.items()}
    for records in tf.data.TFRecordDataset(str(folder / FILE)).batch(64 if workload.large_rows else 1024):
        batch = tf.io.parse_example(records, features)
        columns = [_decoded(spec, batch[name].numpy().tolist()) for name, spec in schema.items()]
        yield from [dict(zip(schema, values, strict=True)) for values in zip(*columns, strict=True)]
