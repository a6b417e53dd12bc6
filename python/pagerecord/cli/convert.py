"""The convert command."""

from __future__ import annotations

import argparse
import dataclasses

from .. import api, formats
from ..formats.base import count_text
from ..receipt import Receipt
from ..schema import Field
from .options import SET_HELP, Commands, add_command, count
from .output import one_line, print_json, print_rows


def register(commands: Commands) -> None:
    parser = add_command(commands, convert, takes_set=False)
    parser.add_argument("sources", metavar="SOURCE", nargs="+", help=f"{SET_HELP}; several are joined")
    parser.add_argument("destination", metavar="DESTINATION", help="the name of the set to write")
    parser.add_argument(
        "--to",
        choices=list(formats.DESTINATIONS),
        help="the format (default: mindrecord for a name that ends in .mindrecord, else pagerecord)",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace the destination if it exists")
    parser.add_argument("--append", action="store_true", help="add the rows to the destination")
    parser.add_argument(
        "--index", metavar="A,B", type=_names, help="index these fields, or '' none (default: as the source)"
    )
    parser.add_argument("--shards", metavar="N", type=count, help="how many files (default: as the source)")
    parser.add_argument("--columns", metavar="A,B", type=_names, help="convert only these fields")


def convert(options: argparse.Namespace) -> None:
    """Copy sets into a PageRecord or MindRecord set, and list every change."""
    receipt = api.convert(
        # A name by itself, unlike a list, warns of the siblings that it leaves out.
        options.sources if len(options.sources) > 1 else options.sources[0],
        options.destination,
        to=options.to,
        overwrite=options.overwrite,
        append=options.append,
        index=options.index,
        shard_num=options.shards,
        columns=options.columns,
    )
    if options.json:
        print_json(dataclasses.asdict(receipt))
    else:
        _print_receipt(options.destination, receipt)


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _print_receipt(destination: str, receipt: Receipt) -> None:
    rows = f"{count_text(receipt.rows_in, 'row')} in, {receipt.rows_out:,} out"
    print(f"{one_line(destination)} ({receipt.format}): {rows}\n")
    lines = [
        {
            "field": name,
            "type": Field(name, spec["type"], tuple(spec.get("shape", ())), "nullable" in spec).type_text,
            "indexed": "yes" if name in receipt.index_fields else "",
        }
        for name, spec in receipt.schema.items()
    ]
    print_rows(list(lines[0]), lines, as_json=False)
    print(f"\n{count_text(len(receipt.changes), 'change')}")
    for change in receipt.changes:
        print(f"  {one_line(change)}")
