"""Files pass between real MindSpore and PageRecord, in both directions, and each appends to the other's."""

import json
import math
import random
import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pagerecord as pr
from pagerecord import mindrecord as mr
from sample_sets import batch_rows, exact

pytestmark = pytest.mark.full

PAGE = 1 << 15
NUMBERS = ["int32", "int64", "float32", "float64"]
# Their order by byte value is not that of the alphabet, and "id" is also the placeholder's key.
NAMES = ["id", "label", "Z", "_x", "a1", "a10", "a2", "a_field_whose_name_has_over_31_characters"]
SPECS = [
    *({"type": kind} for kind in [*NUMBERS, "string", "string", "bytes", "bytes", "bytes"]),
    *({"type": kind, "shape": shape} for kind in NUMBERS for shape in ([-1], [3], [2, -1, 2])),
]
EDGES = [
    sign * 2**bits + step for bits in (0, 5, 7, 8, 15, 16, 31, 32, 63) for sign in (1, -1) for step in (-1, 0)
]


@pytest.fixture(scope="module")
def ms(peer):
    for name in ("mindspore.mindrecord", "mindspore.dataset"):
        peer(name)
    return peer("mindspore")


class Case(NamedTuple):
    schema: dict
    index: list
    shards: int
    page_size: int
    calls: list  # the number of rows in each
    size: int  # of the larger values, in bytes
    seed: int

    def rows(self):
        """The rows of each call. MindSpore cannot write an empty value in a set's only blob field."""
        rng = random.Random(self.seed)
        least = 0 if len(blob_fields(self.schema)) > 1 else 1
        return [
            [
                {name: value_for(spec, rng, least, self.size) for name, spec in self.schema.items()}
                for _ in range(n)
            ]
            for n in self.calls
        ]


@st.composite
def cases(draw, least_calls=1):
    schema = draw(st.dictionaries(st.sampled_from(NAMES), st.sampled_from(SPECS), min_size=1, max_size=6))
    scalars = [name for name in schema if name not in blob_fields(schema)]
    return Case(
        schema,
        index=draw(st.permutations(scalars))[: draw(st.integers(0, 2))],
        shards=draw(st.sampled_from([1, 1, 2, 3, 11])),
        page_size=draw(st.sampled_from([PAGE, PAGE + 4, 2 * PAGE])),
        calls=draw(st.lists(st.sampled_from([60, 1, 2, 7, 150]), min_size=least_calls, max_size=4)),
        size=draw(st.sampled_from([5000, 5000, 300])),
        seed=draw(st.integers(0, 2**16)),
    )


def blob_fields(schema):
    return [name for name, spec in schema.items() if "shape" in spec or spec["type"] == "bytes"]


def value_for(spec, rng, least, size):
    kind, length = spec["type"], rng.choice([least, 1, 40, rng.randint(1, size), size])
    if kind == "bytes":
        return rng.randbytes(length)
    if kind == "string":
        return rng.choice(["", "cat", "图 'é\"", rng.choice("xyz") * length])
    if "shape" not in spec:
        return number_for(kind, rng)
    shape = [max(length // 32, min(length, 1)) if one == -1 else one for one in spec["shape"]]
    return np.array([number_for(kind, rng) for _ in range(math.prod(shape))], kind).reshape(shape)


def number_for(kind, rng):
    if kind.startswith("float"):
        return rng.choice([0.1, 2.0, -0.5, 1e-30, 1e30, rng.uniform(-9, 9)])
    return min(max(rng.choice(EDGES), np.iinfo(kind).min), np.iinfo(kind).max)


def write(module, stem, schema, calls, shards=1, index=(), page_size=PAGE):
    """Returns the names of the shards."""
    writer = module.FileWriter(str(stem), shards)
    writer.set_header_size(1 << 16)
    writer.set_page_size(page_size)
    writer.add_schema(schema, "interchange")
    if index:
        writer.add_index(index)
    for rows in calls:
        writer.write_raw_data(list(rows))
    writer.commit()
    return [f"{stem}{at:0{len(str(shards - 1))}}" for at in range(shards)] if shards > 1 else [str(stem)]


def append(module, name, rows):
    writer = module.FileWriter.open_for_append(name)
    writer.write_raw_data(list(rows))
    writer.commit()


def read(module, name):
    reader = module.FileReader(name)
    rows = list(reader.get_next())
    assert reader.len() == len(rows)
    reader.close()
    return rows


def narrowed(schema, rows):
    """With scalar float32 fields rounded, as `pr.open` and MindDataset give them."""
    names = [name for name, spec in schema.items() if spec == {"type": "float32"}]
    return [{**row, **{name: float(np.float32(row[name])) for name in names}} for row in rows]


def assert_same_but_for_floats(theirs, ours):
    """MindSpore's FileReader and MindPage turn some floats into integers. Its MindDataset checks those."""
    mended = [
        {
            name: mine[name] if isinstance(mine[name], float) and isinstance(one, int) else one
            for name, one in row.items()
        }
        for row, mine in zip(theirs, ours, strict=True)
    ]
    assert exact(mended) == exact(ours)


def assert_their_dataset_gives(ms, name, schema, rows):
    dataset = ms.dataset.MindDataset(name, shuffle=False, num_parallel_workers=1)
    found = dataset.create_dict_iterator(num_epochs=1, output_numpy=True)
    for theirs, row in zip(found, narrowed(schema, rows), strict=True):
        for field, value in row.items():
            # It has no faithful form for an empty value.
            if isinstance(value, bytes):
                assert not value or theirs[field].tobytes() == value
            elif isinstance(value, np.ndarray):
                assert not value.size or exact(theirs[field]) == exact(value)
            else:
                assert exact(theirs[field].item()) == exact(value)


def assert_their_pages_are_ours(ms, name):
    theirs, ours = ms.mindrecord.MindPage(name), mr.MindPage(name)
    assert theirs.candidate_fields == ours.candidate_fields
    for field in ours.candidate_fields[:2]:
        theirs.category_field = ours.category_field = field
        info = ours.read_category_info()
        assert theirs.read_category_info() == info
        for category in json.loads(info)["categories"][:3]:
            call = category["id"], (category["count"] - 1) // 5, 5
            rows = ours.read_at_page_by_id(*call)
            # It finds no rows for a float that its name does not give exactly.
            if not isinstance(rows[0][field], float) or rows[0][field] == float(category["name"]):
                assert_same_but_for_floats(theirs.read_at_page_by_id(*call), rows)


def assert_both_read(ms, names, schema, written):
    """Each file keeps the order of writing, but which file gets a row is the writer's choice."""

    def key(row):
        return tuple(exact(row[name]) for name in schema)

    rows = read(mr, names[-1])
    assert Counter(map(key, rows)) == Counter(map(key, written))
    parts = [read(mr, [name]) for name in names]
    assert exact([row for part in parts for row in part]) == exact(rows)
    for part in parts:
        remaining = map(key, written)
        assert all(key(row) in remaining for row in part)
    with pr.open(names[0]) as ds:
        assert len(ds.verify()) == 1
        batched = [row for batch in ds.batch(64) for row in batch_rows(ds.schema, batch)]
        assert exact(list(ds)) == exact(batched) == exact(narrowed(schema, rows))
        assert (ds.schema, ds.description) == (schema, "interchange")
    assert ms.mindrecord.FileReader(names[0]).schema() == schema
    assert_same_but_for_floats(read(ms.mindrecord, names[0]), rows)
    assert_their_dataset_gives(ms, names[-1], schema, rows)
    # Its MindPage fails, on its own files too, where a shard without rows comes before one with.
    if all(parts[: sum(map(bool, parts))]):
        assert_their_pages_are_ours(ms, names[0])


def assert_case_passes(ms, case, writers):
    """The first writer makes the set. With more, each call is an append by the next in turn."""
    calls = case.rows()
    first = calls if len(writers) == 1 else calls[:1]
    with tempfile.TemporaryDirectory() as folder:
        stem = Path(folder) / "set.mindrecord"
        names = write(writers[0], stem, case.schema, first, case.shards, case.index, case.page_size)
        for turn in range(len(first), len(calls)):
            append(writers[turn % len(writers)], names[turn % len(names)], calls[turn])
        assert_both_read(ms, names, case.schema, [row for rows in calls for row in rows])
        if writers == [mr]:
            assert_their_pages_are_ours(ms, names[-1])
        scalars = sorted(set(case.schema) - set(blob_fields(case.schema)))
        assert pr.open(names[0]).index_fields == (case.index or scalars)


@settings(max_examples=25)
@given(case=cases())
def test_they_write_and_we_read(ms, case):
    assert_case_passes(ms, case, [ms.mindrecord])


@settings(max_examples=30)
@given(case=cases())
def test_we_write_and_they_read(ms, case):
    assert_case_passes(ms, case, [mr])


@settings(max_examples=20)
@given(case=cases(least_calls=3), we_start=st.booleans())
def test_appends_alternate(ms, case, we_start):
    assert_case_passes(ms, case, [mr, ms.mindrecord] if we_start else [ms.mindrecord, mr])


@pytest.mark.parametrize("we_start", [False, True])
def test_a_wide_schema_passes_both_ways(ms, we_start):
    kinds = [*NUMBERS, "string"]
    schema = {f"f{at}": {"type": kinds[at % 5]} for at in range(170)}
    case = Case(schema, [], 2, PAGE, [40, 41, 7], 100, seed=1)
    assert_case_passes(ms, case, [mr, ms.mindrecord] if we_start else [ms.mindrecord, mr])


def test_they_append_to_a_set_that_we_left_without_rows(ms, tmp_path):
    schema, rows = {"id": {"type": "int32"}, "data": {"type": "bytes"}}, [{"id": 1, "data": b"x"}]
    names = write(mr, tmp_path / "a", schema, [], shards=2)
    assert read(ms.mindrecord, names[0]) == []
    append(ms.mindrecord, names[1], rows)
    assert_both_read(ms, names, schema, rows)


@pytest.mark.parametrize("with_scalar", [False, True])
@pytest.mark.parametrize(
    ("spec", "values"),
    [
        ({"type": "bytes"}, [b"", b"x", b""]),
        ({"type": "int32", "shape": [-1]}, [np.zeros(0, np.int32), np.ones(2, np.int32)]),
        ({"type": "float32", "shape": [-1]}, [np.ones(2, np.float32), np.zeros(0, np.float32)]),
        ({"type": "string"}, ["", ""]),
    ],
)
def test_they_read_our_empty_values(ms, tmp_path, spec, values, with_scalar):
    schema = {"x": spec, **({"id": {"type": "int32"}} if with_scalar else {})}
    rows = [{"x": one, **({"id": at} if with_scalar else {})} for at, one in enumerate(values)]
    (name,) = write(mr, tmp_path / "a", schema, [rows])
    assert exact(read(ms.mindrecord, name)) == exact(read(mr, name)) == exact(rows)


def test_nan_and_infinity_pass_both_ways(ms, tmp_path):
    schema = {"id": {"type": "int32"}, "f32": {"type": "float32"}, "f64": {"type": "float64"}}
    rows = [{"id": at, "f32": one, "f64": -one} for at, one in enumerate([math.nan, math.inf, 0.5])]
    with pytest.warns(RuntimeWarning, match="index"):
        ours = write(mr, tmp_path / "ours", schema, [rows])
    append(ms.mindrecord, ours[0], rows)
    assert_both_read(ms, ours, schema, rows * 2)
    assert_both_read(
        ms, write(ms.mindrecord, tmp_path / "theirs", schema, [rows], index=["id"]), schema, rows
    )


@pytest.mark.parametrize(("kind", "value"), [("bytes", b"..ENCRYPT"), ("string", "..ENCRYPT")])
def test_a_last_value_may_end_like_an_encrypted_file(ms, tmp_path, kind, value):
    schema = {"x": {"type": kind}}
    rows = [{"x": value * 3000}, {"x": value * 3000}]
    names = write(mr, tmp_path / "ours", schema, [rows[:1]])
    append(mr, names[0], rows[1:])
    assert_both_read(ms, names, schema, rows)
    (theirs,) = write(ms.mindrecord, tmp_path / "theirs", schema, [rows[:1], rows[1:]])
    assert read(mr, theirs) == rows


def test_they_read_names_that_they_cannot_index(ms, tmp_path):
    rows = [{"1st": 1, "Key": 2, "key": 3, "inc": 4, "z": 5}]
    schema = {name: {"type": "int32"} for name in rows[0]}
    names = write(mr, tmp_path / "a", schema, [rows])
    append(ms.mindrecord, names[0], rows)
    assert_both_read(ms, names, schema, rows * 2)


def test_file_reader_gives_what_they_stored_beyond_a_fields_type(ms, tmp_path):
    schema, rows = {"n": {"type": "int32"}, "x": {"type": "float32"}}, [{"n": 2**31, "x": 1e300}]
    assert exact(read(mr, write(ms.mindrecord, tmp_path / "a", schema, [rows])[0])) == exact(rows)


def test_we_read_what_their_parallel_writer_made(ms, tmp_path):
    writer = ms.mindrecord.FileWriter(str(tmp_path / "a"), 2)
    writer.add_schema({"id": {"type": "int32"}})
    for start in range(0, 12, 3):
        writer.write_raw_data([{"id": at} for at in range(start, start + 3)], parallel_writer=True)
    writer.commit()
    names = [str(tmp_path / "a0"), str(tmp_path / "a1")]
    assert read(mr, names) == read(ms.mindrecord, names)
    assert sorted(row["id"] for row in read(mr, names)) == list(range(12))
    with pytest.warns(Warning, match="a1"):
        assert read(mr, names[0]) == read(ms.mindrecord, names[0])


def test_they_train_on_our_files(ms, tmp_path):
    schema = {"x": {"type": "float32", "shape": [3]}, "y": {"type": "float32", "shape": [1]}}
    inputs = np.random.default_rng(0).normal(size=(128, 3)).astype(np.float32)
    weights = np.array([[1, -2, 0.5]], np.float32)
    names = write(mr, tmp_path / "a", schema, [[{"x": x, "y": weights @ x} for x in inputs]], shards=4)
    dataset = ms.dataset.MindDataset(names[0], ["x", "y"], num_parallel_workers=1, shuffle=False).batch(16)
    network = ms.nn.Dense(3, 1, weight_init="zeros", has_bias=False)
    optimizer = ms.nn.SGD(network.trainable_params(), learning_rate=0.2)
    ms.Model(network, ms.nn.MSELoss(), optimizer).train(3, dataset, dataset_sink_mode=False)
    np.testing.assert_allclose(network.weight.asnumpy(), weights, atol=0.01)
