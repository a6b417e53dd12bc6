"""A reader that follows docs/format.md. It uses nothing of PageRecord, and verifies all that it reads."""

import datetime as dt
import json
import struct
from pathlib import Path
from typing import NamedTuple

import numpy as np

TYPES = [
    "bool",
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
    *("float16", "float32", "float64", "date", "timestamp", "string", "json", "bytes"),
]
TEXT = ("string", "json")
EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.timezone.utc)
TOP_BIT = 1 << 63


def _table_entry(value):
    for _ in range(8):
        value = value >> 1 ^ (0x82F63B78 if value & 1 else 0)
    return value


_TABLE = [_table_entry(byte) for byte in range(256)]


def crc32c(data, earlier=0):
    value = earlier ^ 0xFFFFFFFF
    for byte in data:
        value = _TABLE[(value ^ byte) & 255] ^ value >> 8
    return value ^ 0xFFFFFFFF


def require(holds, what):
    if not holds:
        raise ValueError(f"bad {what}")


class Cursor:
    def __init__(self, data, at=0):
        self.data, self.at = data, at

    def raw(self, size):
        self.at += size
        require(self.at <= len(self.data), "length")
        return self.data[self.at - size : self.at]

    def unpack(self, layout):
        return struct.unpack("<" + layout, self.raw(struct.calcsize("<" + layout)))

    def number(self, layout):
        return self.unpack(layout)[0]

    def varint(self):
        byte = self.number("B")
        return byte if byte < 128 else byte - 128 + (self.varint() << 7)

    def string(self):
        return self.raw(self.varint())

    def extent(self):
        return self.unpack("QII")

    def list_of(self, read):
        return [read() for _ in range(self.varint())]

    def end(self):
        require(self.at == len(self.data), "end")


def block(data, extent, tag):
    offset, size, crc = extent
    whole = Cursor(data, offset).raw(size)
    require(whole[-8:] == struct.pack("<I", crc) + tag and crc32c(whole[:-8]) == crc, tag)
    return Cursor(whole[:-8])


def preamble(data):
    """The set's id, the shard's number and the shard count."""
    magic, version, features, *identity, crc = Cursor(data).unpack("8sII16sIII")
    require((magic, version, features, crc) == (b"\x89PREC\r\n\x1a", 1, 0, crc32c(data[:40])), "preamble")
    return tuple(identity)


def newest_record(data):
    """The commit's number, its id and its manifest's extent."""
    valid = []
    for offset in (4096, 8192):
        number, commit, *extent, crc = Cursor(data, offset).unpack("Q16sQIII")
        if crc == crc32c(data[:40] + data[offset : offset + 40]):
            valid.append((number, commit, extent))
    require(valid, "records")
    return max(valid)


def read_shards(stem):
    if (pending := Path(f"{stem}.pending")).exists():
        note = pending.read_bytes()
        set_id, count = block(note, (0, len(note), crc32c(note[:-8])), b"PEND").unpack("16sI")
    else:
        first = next(path for digits in range(4) if (path := Path(f"{stem}{'0' * digits}")).exists())
        set_id, _, count = preamble(first.read_bytes())
    shards = []
    for number in range(count):
        final = f"{stem}{number:0{len(str(count - 1))}}" if count > 1 else stem
        files = [path.read_bytes() for path in map(Path, (final, f"{stem}.{number}.staged")) if path.exists()]
        matching = [data for data in files if preamble(data) == (set_id, number, count)]
        require(matching, f"shard {number}")
        shards.append(matching[0])
    return shards


class Field(NamedTuple):
    name: str
    type: str
    nullable: bool
    shape: list
    attributes: dict

    @property
    def is_block(self):
        return self.type == "bytes" or bool(self.shape)

    @property
    def dtype(self):
        return np.dtype("int64" if self.type in ("date", "timestamp") else self.type).newbyteorder("<")

    def finish(self, number):
        if self.type == "date":
            return EPOCH.date() + dt.timedelta(days=number)
        return EPOCH + dt.timedelta(microseconds=number) if self.type == "timestamp" else number


def read_field(cursor):
    name, (kind, flags) = cursor.string().decode(), cursor.unpack("BB")
    require(kind < len(TYPES) and flags <= 1, "field")
    shape = cursor.list_of(lambda: cursor.number("q"))
    return Field(name, TYPES[kind], flags == 1, shape, json.loads(cursor.string()))


def read_statistics(cursor, field):
    def bound():
        if field.type in TEXT:
            return cursor.string()
        key = cursor.number("Q")
        if field.type.startswith("float"):
            return struct.unpack("<d", struct.pack("<Q", key ^ (TOP_BIT if key & TOP_BIT else 2**64 - 1)))[0]
        return key if field.type == "uint64" else field.finish(key - TOP_BIT)

    nulls, size = cursor.varint(), cursor.varint()
    low, high = (bound(), bound()) if cursor.number("B") else (None, None)
    return {"nulls": nulls, "bytes": size, "min": low, "max": high}


def read_page(field, rows, has_nulls, head, body):
    bitmap = head[-((rows + 7) // 8) :]
    present = [not has_nulls or bitmap[row // 8] >> row % 8 & 1 for row in range(rows)]
    cursor = Cursor(head)
    if field.is_block:
        start = cursor.number("I")
        for row in range(rows):
            crc = cursor.number("I")
            shape = [cursor.number("I") if size == -1 else size for size in field.shape]
            end = cursor.number("I")
            value, start = body[start:end], end
            require(crc32c(value) == crc, "value")
            if not present[row]:
                yield None
            else:
                yield np.frombuffer(value, field.dtype).reshape(shape) if shape else value
    elif field.type in TEXT:
        offsets = cursor.unpack(f"{rows + 1}I")
        text = cursor.raw(offsets[-1])
        parse = json.loads if field.type == "json" else bytes.decode
        yield from (
            parse(text[offsets[row] : offsets[row + 1]]) if present[row] else None for row in range(rows)
        )
    else:
        numbers = np.frombuffer(head, field.dtype, rows).tolist()
        yield from (field.finish(numbers[row]) if present[row] else None for row in range(rows))


def read_group(fields, data, rows, offset, footer_extent):
    footer = block(data, footer_extent, b"FOOT")
    pages = []
    for field in fields:
        step = 1 << footer.number("B")
        starts = range(0, rows, step)
        for start in starts:
            encoding, has_nulls, size, crc = footer.unpack("BBII")
            require(encoding == 0, "encoding")
            body_size = footer.number("I") if field.is_block else 0
            pages.append((field, min(step, rows - start), has_nulls, size, crc, body_size))
        statistics = Cursor(footer.string())
        for _ in starts:
            read_statistics(statistics, field)
        statistics.end()
    footer.end()
    pages.sort(key=lambda page: page[0].is_block)
    heads, bodies = Cursor(data, offset), Cursor(data, offset + sum(page[3] for page in pages))
    columns = {field.name: [] for field in fields}
    for field, count, has_nulls, size, crc, body_size in pages:
        head = heads.raw(size)
        require(crc32c(head) == crc, "head")
        columns[field.name] += read_page(field, count, has_nulls, head, bodies.raw(body_size))
    require(bodies.at == footer_extent[0], "group size")
    return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]


class Commit:
    """All that one commit of a set holds: the newest, or number `version`."""

    def __init__(self, stem, version=None):
        shards = read_shards(stem)
        self.set_id = preamble(shards[0])[0]
        self.version, self.id, extent = newest_record(shards[0])
        require(all(newest_record(shard)[0] <= self.version for shard in shards), "copy of shard 0")
        while True:
            manifest = block(shards[0], extent, b"MANI")
            require(manifest.unpack("Q16s") == (self.version, self.id), "manifest")
            parent = manifest.raw(16), manifest.extent()
            if version in (None, self.version):
                break
            self.version -= 1
            self.id, extent = parent

        definition = block(shards[0], manifest.extent(), b"DEFN")
        self.fields = definition.list_of(lambda: read_field(definition))
        self.description = definition.string().decode()
        self.index_fields = definition.list_of(lambda: self.fields[definition.number("I")].name)
        self.page_size = definition.number("I")
        definition.end()

        for shard in shards[1:]:
            require(manifest.varint() <= len(shard), "shard size")
        self.rows, self.lineages = [], []
        for groups, _, extent in manifest.list_of(
            lambda: (manifest.varint(), manifest.varint(), manifest.extent())
        ):
            run = block(shards[0], extent, b"GRPS")
            for _ in range(groups):
                rows, shard, offset = run.unpack("IIQ")
                self.rows += read_group(self.fields, shards[shard], rows, offset, run.extent())
                self.lineages.append(run.number("Q"))
            run.end()
        statistics = Cursor(manifest.string())
        self.statistics = {field.name: read_statistics(statistics, field) for field in self.fields}
        manifest.end()
