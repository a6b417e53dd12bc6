"""One adapter for each format, run at its best. All have the same functions:

write(folder, rows)      durably, with `label` indexed where the format has indexes
dicts(folder)            opens the set, and gives every row in a shuffled order
batches(folder, size)    the same in batches
batch_rows(batch)        a batch as (image bytes, label) pairs; for checking, and not timed
"""
