"""One adapter for each format, run at its best. An adapter has `NAME`, and those of these functions that its
format can do. Each takes the set's folder and the workload first.

write(rows)           durably, without an index
write_indexed(rows)   durably, with the workload's key indexed; this set is the one that is read
append(rows)          opens the set, and adds the rows durably
in_order()            opens the set, and gives every row as a dict
shuffled()            the same in a shuffled order
batches(size)         the same in batches: dicts of columns, Arrow data or lists of rows
open_set()            an object with `len`, `[position]` and `where(key=value)`, which give dicts

`PADS = True` says that the format fills values up with zeros, so that zeros at their end cannot be checked.
"""

OURS = "ours"
BEST = ("arrow", "lmdb", "lance", "arrayrecord")
"""The peers of which the fastest counts."""
REFERENCE = ("parquet", "tfrecord", "webdataset")
"""These have no random access and no target, and get only the first rows of a workload."""
FORMATS = (OURS, "mindrecord", *BEST, *REFERENCE)
