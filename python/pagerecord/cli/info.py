"""The info command."""

from __future__ import annotations

import argparse
import os
import sqlite3
from pathlib import Path
from typing import Any

from ..store.reader import Reader
from .options import Commands, add_command
from .output import one_line, print_json, print_rows, size_text


def register(commands: Commands) -> None:
    add_command(commands, info)


def info(options: argparse.Namespace) -> None:
    """Print a set's size, files, fields and statistics."""
    reader = Reader(options.set)
    table = reader._opened.table
    table.begin_pass()
    shards = [
        {"path": os.fsdecode(path), "bytes": size, "index": index_summary(os.fsdecode(path) + ".db")}
        for path, size in table.shards()
    ]
    summary: dict[str, Any] = {
        "rows": len(reader),
        "format": " and ".join(dict.fromkeys(reader._opened.formats)),
        "version": reader.version,
        "description": reader.description,
        "bytes": sum(size for _, size in table.shards()),
        "index_fields": reader.index_fields,
        "schema": reader.schema,
        "statistics": reader.statistics,
        "shards": shards,
    }
    if options.json:
        print_json(summary)
    else:
        _print_summary(reader, summary)


def index_summary(path: str) -> dict[str, Any] | None:
    """What an index file says of itself, or None if it is missing or unreadable. `verify` checks it."""
    if not os.path.isfile(path):
        return None
    import sqlite_utils  # Slow to import, and no other command needs it.

    database = sqlite_utils.Database(
        sqlite3.connect(Path(path).as_uri() + "?immutable=1", uri=True), execute_plugins=False
    )
    try:
        if "SHARD_NAME" in database.table_names():  # MindRecord's
            rows = database.execute("SELECT coalesce(max(ROW_ID) + 1, 0) FROM INDEXES").fetchone()[0]
            return {"path": path, "rows": int(rows), "version": None}
        meta = {row["key"]: row["value"] for row in database.query("SELECT key, value FROM meta")}
        return {"path": path, "rows": int(meta["rows"]), "version": int(meta["version"])}
    except (sqlite3.Error, KeyError, TypeError, ValueError):
        return None
    finally:
        database.close()


def _print_summary(reader: Reader, summary: dict[str, Any]) -> None:
    shards = summary["shards"]
    names = [os.path.basename(shard["path"]) for shard in shards]
    indexes = [shard["index"] for shard in shards if shard["index"]]
    index = ", ".join(summary["index_fields"]) or "none"
    if summary["index_fields"]:
        index += f" ({sum(one['rows'] for one in indexes):,} rows)"
    if len(indexes) < len(shards):
        index += (
            f"; {len(shards) - len(indexes)} index files are missing or unreadable: run `pagerecord reindex`"
        )
    facts = {
        "rows": f"{summary['rows']:,}",
        "format": summary["format"] != "pagerecord" and summary["format"],
        "version": summary["version"],
        "description": summary["description"],
        "files": f"{len(names)} ({' to '.join(dict.fromkeys([names[0], names[-1]]))})",
        "size": size_text(summary["bytes"]),
        "index": index,
    }
    for name, fact in facts.items():
        if fact:
            print(f"{name:<13}{one_line(str(fact))}")
    print()
    lines = []
    for field in reader._opened.schema.fields:
        known = summary["statistics"][field.name]
        shown = field.dtype.type if field.dtype.kind == "f" else lambda value: value
        bounds = {key: "" if known[key] is None else shown(known[key]) for key in ("min", "max")}
        size = size_text(known["bytes"])
        lines.append(
            {"field": field.name, "type": field.type_text, "size": size, "nulls": known["nulls"], **bounds}
        )
    print_rows(list(lines[0]), lines, as_json=False)
