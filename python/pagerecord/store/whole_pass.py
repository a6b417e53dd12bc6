"""What a pass over all rows of a set does besides reading them. None of it may hold up its first rows."""

from __future__ import annotations

from .._machine import usable_memory
from .opened import Opened

# By this many rows, a pass is more than a look at its first batches.
_UNDER_WAY = 4096
_FEW_SHARDS = 16
_FEW_ROWS = 16 * _UNDER_WAY
# A disk reads this much in a second or two, so even a pass that is dropped early loses little.
_SOON_READ = 1 << 30


class WholePass:
    def __init__(self, opened: Opened, row_bytes: int) -> None:
        """`row_bytes` are those of the fields that it reads."""
        self._table = table = opened.table
        self._checked = opened.rows <= _FEW_ROWS or sum(one[2] for one in opened.addresses) <= _FEW_SHARDS
        table.begin_pass(self._checked)
        total = table.total_bytes()
        # Loading the files in large pieces pays only if most of them is wanted, and stays in memory.
        self._loads_all = total <= 2 * row_bytes * opened.rows and total <= usable_memory() // 4
        if self._loads_all and self._checked and total <= _SOON_READ:
            table.expect_whole_read()
        self._left = _UNDER_WAY

    def count(self, rows: int) -> None:
        """To call before these many more rows are read."""
        if 0 < self._left <= rows:
            if not self._checked:
                self._table.check_shards()
            if self._loads_all:
                self._table.expect_whole_read()
        self._left -= rows
