"""A damaged row is an error, unless the user asks to skip it, and then it is counted."""

import io

import pytest

import pagerecord as pr
from sample_sets import create, make_rows
from test_damage import damage_row

pytestmark = pytest.mark.filterwarnings("ignore:skipped the row")

BAD = [0, 16, 17, 18, 19, 58, 100]
GOOD = [n for n in range(101) if n not in BAD]
PIPELINES = {
    "rows": lambda ds: ds,
    "shuffled": lambda ds: ds.shuffle(),
    "batches": lambda ds: ds.batch(4),
    "shuffled batches": lambda ds: ds.shuffle().batch(8).prefetch(),
    "threads": lambda ds: ds.map(dict, 2).batch(4),
    "processes": lambda ds: ds.map(dict, processes=2),
    "stream": lambda ds: ds.filter(bool).batch(4),
    "stream of batches": lambda ds: ds.prefetch().batch(4).map(dict),
    "buffer": lambda ds: ds.filter(bool).shuffle(buffer=10),
    "concat": lambda ds: pr.concat([ds[:50], ds[50:]]).batch(7),
    "cache": lambda ds: ds.cache().batch(4),
    "cached batches": lambda ds: ds.batch(4).cache(),
    "cached stream": lambda ds: ds.filter(bool).cache(),
    "cached stream of batches": lambda ds: ds.filter(bool).batch(4).prefetch().cache(),
}
pipelines = pytest.mark.parametrize("make", PIPELINES.values(), ids=PIPELINES)


@pytest.fixture(scope="module")
def ds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("damaged")
    create(folder / "t", make_rows(0, 101), 2)
    for number in BAD:
        damage_row(folder, number)
    return pr.open(folder / "t")


def ids(elements):
    found = [element["id"] for element in elements]
    return sorted(int(n) for one in found for n in ([one] if isinstance(one, int) else one))


def skipped(iterator):
    return sorted(row_id for row_id, _ in iterator.skipped)


@pipelines
def test_exactly_the_bad_rows_are_skipped_and_only_on_request(ds, make):
    pipeline = make(ds)
    for _ in range(2):
        iterator = iter(pipeline.skip_damaged())
        assert (ids(iterator), skipped(iterator)) == (GOOD, BAD)
        assert all("checksum mismatch" in reason for _, reason in iterator.skipped)
        with pytest.raises(pr.CorruptionError, match="checksum mismatch"):
            list(pipeline)


def test_each_skipped_row_warns(ds):
    with pytest.warns(RuntimeWarning, match="skipped the row with id") as caught:
        list(ds.skip_damaged().batch(4))
    assert len(caught) == len(BAD)


def test_a_short_batch_is_not_cached_when_it_is_read_twice(ds):
    cached = ds[56:60].batch(4).cache()
    assert ids(pr.concat([cached, cached]).skip_damaged()) == [56, 56, 57, 57, 59, 59]
    with pytest.raises(pr.CorruptionError):
        list(cached)


def test_good_rows_are_cached_beside_bad_ones(ds):
    calls = []
    cached = ds.map(lambda row: calls.append(row["id"]) or row).cache().skip_damaged()
    assert ids(cached) == ids(cached) == calls == GOOD


def test_a_run_that_stopped_at_damage_resumes_with_skipping(ds):
    pipeline, seen = ds[20:].batch(4), []
    iterator = iter(pipeline)
    with pytest.raises(pr.CorruptionError):
        seen.extend(iterator)
    resumed = iter(pipeline.skip_damaged())
    resumed.load_state_dict(iterator.state_dict())
    assert ids([*seen, *resumed]) == [n for n in GOOD if n >= 20]


@pytest.mark.parametrize("remainder", ["pad", "drop"])
@pytest.mark.parametrize("streamed", [False, True])
def test_ranks_keep_equal_steps(ds, remainder, streamed):
    source = ds.prefetch() if streamed else ds
    ranks = [source.shard(rank, 3, remainder).batch(6).skip_damaged() for rank in range(3)]
    batches = [list(rank) for rank in ranks]
    assert {*map(len, ranks), *map(len, batches)} == {6}
    kept = {n for rank in batches for n in ids(rank)}
    assert kept == {n for n in GOOD if remainder == "pad" or n < 99}


def test_losing_a_whole_step_of_a_rank_is_an_error(ds):
    with pytest.raises(pr.CorruptionError, match="fewer steps"):
        list(ds.shard(0, 2).skip_damaged())
    assert ids(ds.shard(0, 2, "uneven").skip_damaged()) == [n for n in GOOD if n % 2 == 0]


def test_a_functions_own_error_is_not_skipped(ds):
    with pytest.raises(ValueError, match="invalid literal"):
        list(ds.map(lambda row: int(row["name"])).skip_damaged())


@pytest.mark.parametrize("way", [{}, {"threads": 2}, {"processes": 2}], ids=str)
@pytest.mark.parametrize("streamed", [False, True])
def test_undecodable_images(peer, way, streamed):
    peer("simplejpeg")
    file = io.BytesIO()
    peer("PIL.Image").new("RGB", (4, 4)).save(file, "JPEG")
    images = [b"junk" if n in BAD else file.getvalue() for n in range(101)]
    source = pr.from_arrays({"id": list(range(101)), "image": images})
    pipeline = (source.filter(bool) if streamed else source).decode().map(dict, **way).batch(4)
    with pytest.raises(pr.RowError, match='id 0: field "image"'):
        list(pipeline)
    iterator = iter(pipeline.skip_damaged())
    assert (ids(iterator), skipped(iterator)) == (GOOD, BAD)
