"""MindSpore's parallel writer makes each file a set of its own, so opening one gives a part of the rows."""

from __future__ import annotations

import os
import re

from .. import _core
from .._warnings import warn
from ..errors import PageRecordError
from .opened import Opened


def warn_of_siblings(opened: Opened) -> None:
    if opened.formats != ["mindrecord"]:
        return
    path, _, shards, *_ = opened.addresses[0]
    numbered = re.fullmatch(rb"(.*?)(\d{1,3})", path, re.DOTALL)
    if shards > 1 or not numbered:
        return
    stem, digits = numbered.groups()
    for number in (int(digits) + 1, int(digits) - 1):
        sibling = stem + b"%0*d" % (len(digits), number)
        if number >= 0 and _is_sibling(sibling, opened):
            name, other = os.fsdecode(path), os.fsdecode(os.path.basename(sibling))
            warn(
                f"{name} is a set by itself, but it has siblings with the same fields, such as {other}, as "
                "MindSpore's parallel_writer makes them; to read them all, open a list of them or, except "
                f"in FileReader and MindPage, the pattern {os.fsdecode(stem)}*; to read this one without a "
                "warning, put it in a list",
                UserWarning,
            )
            return


def _is_sibling(path: bytes, opened: Opened) -> bool:
    try:
        if not _core.is_data_file(path) or _core.stem_of(path) != path:
            return False
        other = Opened(_core.Table.open([path], 0, True, False))
    except PageRecordError:
        return False
    return other.formats == ["mindrecord"] and other.declared.fields == opened.declared.fields
