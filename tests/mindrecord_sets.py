"""Small sets in MindSpore's format, and ways to take their headers apart."""

import json
import struct

import numpy as np

from pagerecord.store.mindrecord_writer import MindRecordWriter

SCHEMA = {
    "boxes": {"type": "float32", "shape": [-1, 2]},
    "data": {"type": "bytes"},
    "id": {"type": "int64"},
    "label": {"type": "int32"},
    "name": {"type": "string"},
    "score": {"type": "float64"},
    "tokens": {"type": "int32", "shape": [-1]},
}
HEADER, PAGE = 1 << 14, 1 << 15


def make_rows(start, stop, size=40):
    return [
        {
            "boxes": np.full((i % 3, 2), i, np.float32),
            "data": (b"<%d>" % i).ljust(size, b"."),
            "id": i,
            "label": i % 7,
            "name": f"é{i}",
            "score": i / 3,
            "tokens": (np.arange(i % 40) ** 5 - 300).astype(np.int32),
        }
        for i in range(start, stop)
    ]


def new_writer(path, shards=1, schema=SCHEMA, index=("label",), **options):
    writer = MindRecordWriter(path, shards, **options)
    writer.set_header_size(HEADER)
    writer.set_page_size(PAGE)
    writer.add_schema(schema, "sample")
    writer.add_index(index)
    return writer


def create(path, rows, shards=1, **options):
    with new_writer(path, shards, **options) as writer:
        writer.write_raw_data(rows)
    return path


def ids(rows):
    return [row["id"] for row in rows]


def header_of(file):
    data = file.read_bytes()
    return json.loads(data[8 : 8 + struct.unpack_from("<Q", data)[0]])


def set_header(file, header):
    text = json.dumps(header).encode()
    with open(file, "r+b") as stream:
        stream.write(struct.pack("<Q", len(text)) + text)
