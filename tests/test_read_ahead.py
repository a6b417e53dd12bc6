"""A pass that reads ahead gives what reading row by row would, whatever happens to it on the way."""

import gc
import itertools
import json
import pickle
import sys
import tracemalloc
import weakref

import numpy as np
import pytest

import pagerecord as pr
from pagerecord import _core
from pipelines import restored, saved
from sample_sets import run_python

ROWS = 6000
SCHEMA = {
    "n": {"type": "int64"},
    "word": {"type": "string", "nullable": True},
    "blob": {"type": "bytes"},
    "tokens": {"type": "int64", "shape": [-1]},
}
ORDERS = {
    "in order": lambda ds: ds,
    "shuffled": lambda ds: ds.shuffle(1),
    "batches": lambda ds: ds.shuffle(1).batch(7),
    "shuffled batches": lambda ds: ds.batch(7).shuffle(1),
    "rank": lambda ds: ds.shuffle(1).shard(1, 2),
}
each_order = pytest.mark.parametrize("order", ORDERS.values(), ids=ORDERS)


def example(n):
    word = None if n % 3 == 0 else f"word {n % 10}"
    return {"n": n, "word": word, "blob": b"<%06d>" % n, "tokens": list(range(n, n + n % 5))}


def plain(row):
    return {**row, "tokens": row["tokens"].tolist()}


def ns(elements):
    return [np.asarray(one["n"]).tolist() for one in elements]


@pytest.fixture(autouse=True, params=[1, 4])
def threads(request):
    before = _core.threads()
    pr.set_threads(request.param)
    yield request.param
    pr.set_threads(before)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("ahead") / "t.prec"
    pr.write(path, map(example, range(ROWS)), SCHEMA)
    return path


def expected(dataset):
    """Worked out without a read."""
    ids = [dataset.ids_at(step).tolist() for step in range(len(dataset))]
    return ids if np.ndim(dataset[0]["n"]) else [one for (one,) in ids]


@each_order
def test_a_state_is_exact_within_and_between_chunks(path, order):
    dataset = order(pr.open(path))
    whole, iterator, done = expected(dataset), iter(dataset), 0
    for stop in (1, 2, 63, 64, 65, 192, 511, 512, 513, 800, len(whole) - 1, len(whole)):
        assert ns(itertools.islice(iterator, stop - done)) == whole[done:stop]
        done = stop
        assert ns(itertools.islice(restored(dataset, saved(iterator)), 3)) == whole[stop : stop + 3]
    assert list(iterator) == []


def test_a_state_is_exact_in_a_pass_that_is_read_at_once(path):
    view = pr.open(path)[10:30]
    iterator = iter(view)
    for done in range(21):
        assert ns(restored(view, saved(iterator))) == list(range(10 + done, 30))
        next(iterator, None)
    assert list(restored(view, saved(iterator))) == []


@pytest.mark.parametrize("size", [0, 7])
def test_an_error_waits_for_its_turn_and_a_retry_loses_no_row(path, tmp_path, size):
    content = bytearray(path.read_bytes())
    place = content.index(b"<005000>")
    content[place] ^= 1
    (tmp_path / "t").write_bytes(content)
    ds = pr.open(tmp_path / "t")
    iterator, seen = iter(ds.batch(size) if size else ds), []
    for _ in range(2):
        with pytest.raises(pr.CorruptionError, match="5000"):
            seen.extend(n for one in iterator for n in np.ravel(one["n"]).tolist())
        # Only the rows that were read together with the damaged one may be held back.
        assert 5000 - 512 <= len(seen) <= 5000
    with open(tmp_path / "t", "r+b") as file:
        file.seek(place)
        file.write(b"<")
    seen.extend(n for one in iterator for n in np.ravel(one["n"]).tolist())
    assert seen == list(range(ROWS))


@each_order
def test_closing_the_iterator_ends_the_pass_and_keeps_its_state(path, order):
    dataset = order(pr.open(path))
    iterator = iter(dataset)
    first = ns(itertools.islice(iterator, 700))
    iterator.close()
    assert list(iterator) == []
    assert first + ns(restored(dataset, saved(iterator))) == ns(order(pr.open(path)))


@each_order
def test_closing_the_reader_ends_the_pass_with_an_error(path, order):
    ds = pr.open(path)
    iterator, whole = iter(order(ds)), ns(order(pr.open(path)))
    seen = ns(itertools.islice(iterator, 100))
    ds.close()
    with pytest.raises(pr.PageRecordError, match="closed"):
        seen.extend(np.asarray(one["n"]).tolist() for one in iterator)
    assert seen == whole[: len(seen)]


@each_order
def test_iterators_can_be_dropped_at_any_point(path, order):
    dataset = order(pr.open(path))
    whole = ns(order(pr.open(path)))
    for count in range(1, 800, 37):
        iterator = iter(dataset)
        assert ns(itertools.islice(iterator, count)) == whole[:count]
        alive = weakref.ref(iterator)
        del iterator
        assert alive() is None


_FORK = """
import itertools, os, sys
import numpy as np
import pagerecord as pr

pr.set_threads(int(sys.argv[2]))
ds = pr.open(sys.argv[1])
for dataset in (ds, ds.batch(3)):
    for drops in (False, True):
        iterator = iter(dataset)
        seen = list(itertools.islice(iterator, 700))
        if (child := os.fork()) == 0 and drops:
            del iterator
            os._exit(ds[5]["n"] != 5)
        is_whole = np.hstack([one["n"] for one in [*seen, *iterator]]).tolist() == list(range(len(ds)))
        if child == 0:
            os._exit(not is_whole)
        print(is_whole and os.waitpid(child, 0)[1] == 0)
"""


def test_both_sides_of_a_fork_can_go_on(path, threads):
    assert run_python(_FORK, path, threads).split() == ["True"] * 4


@pytest.mark.parametrize(
    "sizes",
    [
        [1_500_000 if 2000 <= at < 2008 else at % 9 for at in range(4000)],
        [None if at % 7 == 3 else (0, 10, 60_000, 4097)[at % 4] for at in range(400)],
        [4_500_000 if at in (300, 301) else 9000 for at in range(400)],
    ],
    ids=["a few far larger", "large", "large and far larger"],
)
def test_large_values(tmp_path_factory, sizes):
    path = tmp_path_factory.mktemp("large") / "t"
    blobs = [None if size is None else bytes([at % 251]) * size for at, size in enumerate(sizes)]
    arrays = [np.full(len(blob or b"") // 16, at) for at, blob in enumerate(blobs)]
    schema = {"n": SCHEMA["n"], "blob": {"type": "bytes", "nullable": True}, "tokens": SCHEMA["tokens"]}
    pr.write(path, {"n": range(len(sizes)), "blob": blobs, "tokens": arrays}, schema)
    with pr.open(path) as ds:
        batched = [
            {"n": n, "blob": batch["blob"][at], "tokens": batch["tokens"][at]}
            for batch in ds.batch(3)
            for at, n in enumerate(batch["n"])
        ]
        for rows, order in ((list(ds), ds), (list(ds.shuffle()), ds.shuffle()), (batched, ds)):
            assert ns(rows) == expected(order)
            for row in rows:
                assert (None if row["blob"] is None else bytes(row["blob"])) == blobs[row["n"]]
                assert np.array_equal(row["tokens"], arrays[row["n"]])
        iterator = iter(ds)
        assert len(list(itertools.islice(iterator, len(ds) // 2 + 3))) == len(ds) // 2 + 3
        assert ns(restored(ds, saved(iterator))) == list(range(len(ds) // 2 + 3, len(ds)))
    path.unlink()


@pytest.mark.parametrize(
    "order",
    [
        lambda batches: batches.shuffle(3),
        lambda batches: batches.repeat(3),
        lambda batches: batches.shuffle(3).repeat(2),
        lambda batches: batches.shuffle(3).shard(1, 2),
        lambda batches: batches.shard(0, 2),
    ],
)
@pytest.mark.parametrize("rows", [7 * 30 + 3, 7 * 30 + 1, 3])
def test_the_short_batch_stays_itself_wherever_it_comes(path, order, rows):
    dataset = order(pr.open(path)[:rows].batch(7))
    batches = ns(dataset)
    assert batches == expected(dataset)
    assert all(one == list(range(one[0] // 7 * 7, min(one[0] + 7, rows))) for one in batches)


def test_later_reads_change_nothing_that_was_kept(path):
    ds = pr.open(path)
    rows, batches = list(ds), list(ds.batch(50))
    for one in itertools.chain(ds.shuffle(1), ds.shuffle(2).batch(50)):
        tokens = one["tokens"]
        (tokens.values if isinstance(tokens, pr.Ragged) else tokens)[:] = -1
        one.clear()
    wanted = list(map(example, range(ROWS)))
    assert list(map(plain, rows)) == wanted
    assert [
        {"n": n, "word": word, "blob": bytes(batch["blob"][at]), "tokens": batch["tokens"][at].tolist()}
        for batch in batches
        for at, (n, word) in enumerate(zip(batch["n"].tolist(), batch["word"].tolist(), strict=True))
    ] == wanted


def test_rows_leak_no_references_and_no_memory(path):
    ds = pr.open(path)
    shared = [None, 7, next(iter(ds[0])), ds[1]["tokens"].dtype]

    def read():
        for dataset in (ds, ds.batch(9), ds[:500], map(ds.__getitem__, range(ROWS))):
            for _ in dataset:
                pass
        gc.collect()
        return np.array([sys.getrefcount(one) for one in shared]), tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        (counts, memory), (later_counts, later_memory) = read(), read()
    finally:
        tracemalloc.stop()
    assert np.abs(later_counts - counts).max() < 100
    assert later_memory - memory < 8 * ROWS


@pytest.mark.parametrize("fields", [1, 5, 6, 90, 300])
def test_rows_are_ordinary_dicts(tmp_path, fields):
    wanted = {f"é{at}" if at % 2 else f"f{at}": 1000 + at for at in range(fields)}
    pr.write(tmp_path / "t", [wanted] * 3)
    ds = pr.open(tmp_path / "t")
    for row in (ds[0], *ds, *ds.shuffle()):
        assert type(row) is dict
        assert list(row.items()) == list(wanted.items())
        assert row.copy() == dict(**row) == json.loads(json.dumps(row)) == pickle.loads(pickle.dumps(row))
        assert row.pop("f0") == 1000
        row.update(dict.fromkeys(range(400)))
        assert row == {**dict(list(wanted.items())[1:]), **dict.fromkeys(range(400))}
    assert ds[0] == wanted


class Marker:
    pass


def test_a_cycle_through_a_row_is_collected(path, tmp_path):
    pr.write(tmp_path / "t", [{"tree": [1]}], {"tree": {"type": "json"}})
    ds, alive = pr.open(path), []
    for row in (ds[0], next(iter(ds)), next(iter(ds.batch(2)))):
        row["n"], row["word"] = row, Marker()
        alive.append(weakref.ref(row["word"]))
    row = pr.open(tmp_path / "t")[0]
    row["tree"].extend([row, Marker()])
    alive.append(weakref.ref(row["tree"][-1]))
    del row
    gc.collect()
    assert [one() for one in alive] == [None] * 4
