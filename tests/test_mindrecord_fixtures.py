"""Sets that MindSpore 1.0 and 2.10 wrote, read by every route and compared with what was recorded of them."""

import hashlib
import json
import shutil
import sqlite3
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import pagerecord as pr
from pagerecord import mindrecord as mr
from sample_sets import batch_rows, contents, exact

FIXTURES = Path(__file__).resolve().parents[2] / "shared" / "mindrecord" / "fixtures"
NAMES = [
    "all_types",
    "blob_only",
    "empty",
    "int_array_single",
    "many_pages",
    "multi_blob",
    "old_1_0_0",
    "scalar_only",
    "tutorial_append",
]

pytestmark = pytest.mark.skipif(
    not FIXTURES.is_dir(), reason="needs ../shared/mindrecord/fixtures beside the repository"
)


class Sample:
    """A copy of one set, and its record."""

    def __init__(self, name, folder):
        self.record = json.loads((FIXTURES / name / "expected.json").read_text(encoding="utf-8"))
        self.schema, self.folder = self.record["schema"], folder
        folder.mkdir()
        for path in (FIXTURES / name).glob("*.mindrecord*"):
            shutil.copyfile(path, folder / path.name)
        self.name = str(folder / self.record["open"])
        self.files = [str(folder / one) for one in self.record["files"]]

    def expected(self, narrow=True):
        """The rows. A float32 field may hold a double, which `narrow` rounds."""
        return [
            {name: expected_value(self.schema[name], value, narrow) for name, value in row.items()}
            for row in self.record["rows"]
        ]

    def assert_reads(self, name):
        assert recorded(pr.open(name)) == self.expected()
        assert recorded(mr.FileReader(name).get_next()) == self.expected(narrow=False)


def expected_value(spec, value, narrow):
    is_float = spec["type"].startswith("float")
    if "shape" in spec and "values" in value:
        items = [float(one) for one in value["values"]] if is_float else value["values"]
        return {**value, "values": exact(items)}
    if isinstance(value, dict):
        return value
    if is_float:
        with np.errstate(over="ignore"):
            value = float(np.float32(value)) if narrow and spec["type"] == "float32" else float(value)
    return exact(value)


def recorded_value(value):
    """In the record's form, where a large value is a digest."""
    if isinstance(value, bytes):
        digest = {"len": len(value), "sha256": hashlib.sha256(value).hexdigest()}
        return digest if len(value) > 64 else {"hex": value.hex()}
    if not isinstance(value, np.ndarray):
        return exact(value)
    head = {"dtype": value.dtype.name, "shape": list(value.shape)}
    if value.size > 32:
        return {**head, "sha256": hashlib.sha256(value.tobytes()).hexdigest()}
    return {**head, "values": exact(value.ravel().tolist())}


def recorded(rows):
    return [{name: recorded_value(value) for name, value in row.items()} for row in rows]


@pytest.fixture(params=NAMES)
def sample(request, tmp_path):
    return Sample(request.param, tmp_path / "set")


def test_every_set_is_tested():
    assert sorted(path.parent.name for path in FIXTURES.glob("*/expected.json")) == NAMES


def test_the_definition_is_as_recorded(sample):
    ds, reader = pr.open(sample.name), mr.FileReader(sample.name)
    assert list(ds.schema.items()) == list(reader.schema().items()) == sorted(sample.schema.items())
    assert ds.index_fields == mr.MindPage(sample.name).candidate_fields == sample.record["index_fields"]
    assert len(ds) == reader.len() == sample.record["num_rows"]
    (note,) = ds.verify()
    assert "checksum" in note


def test_rows_are_as_recorded_through_any_shard_and_no_file_changes(sample):
    before = contents(sample.folder)
    for name in sample.files:
        sample.assert_reads(name)
    assert contents(sample.folder) == before


def test_rows_by_position_are_as_recorded(sample):
    ds = pr.open(sample.name)
    assert recorded(ds[at] for at in reversed(range(len(ds)))) == sample.expected()[::-1]


@pytest.mark.parametrize("size", [1, 7, 1000])
def test_shuffled_batches_are_as_recorded(sample, size):
    ds, expected = pr.open(sample.name), sample.expected()
    batches = ds.shuffle(seed=3).batch(size)
    ids = [one for step in range(len(batches)) for one in batches.ids_at(step)]
    assert sorted(ids) == list(range(len(expected)))
    found = [row for batch in batches for row in batch_rows(ds.schema, batch)]
    assert recorded(found) == [expected[one] for one in ids]


def test_a_list_reads_only_its_files_in_its_order(sample):
    rows = iter(sample.expected(narrow=False))
    parts = [[next(rows) for _ in range(count)] for count in sample.record["rows_per_file"]]
    for name, part in zip(sample.files, parts, strict=True):
        assert recorded(mr.FileReader([name]).get_next()) == part
    assert recorded(mr.FileReader(sample.files[::-1]).get_next()) == [
        row for part in parts[::-1] for row in part
    ]


def test_the_pages_of_each_index_field_hold_every_row_once(sample):
    pages, expected = mr.MindPage(sample.name), sample.expected(narrow=False)
    assert pages.candidate_fields == sample.record["index_fields"]
    for field in pages.candidate_fields:
        pages.category_field = field
        counts = Counter()
        for category in json.loads(pages.read_category_info())["categories"]:
            found = recorded(pages.read_at_page_by_name(category["name"], 0, 1000))
            assert found == [row for row in expected if row[field] == found[0][field]]
            counts[found[0][field]] = category["count"]
        assert counts == Counter(row[field] for row in expected)


def remove(index):
    index.unlink()


def drop_rows(index):
    database = sqlite3.connect(index)
    database.execute("DELETE FROM INDEXES WHERE ROW_ID % 2")
    database.execute("UPDATE INDEXES SET PAGE_OFFSET_BLOB = 3")
    database.commit()
    database.close()


def swap(index):
    other = "scalar_only/table.mindrecord0.db" if "table" not in index.name else "all_types/all.mindrecord.db"
    shutil.copyfile(FIXTURES / other, index)


def garble(index):
    index.write_bytes(b"no database" * 100)


@pytest.mark.parametrize("spoil", [remove, drop_rows, swap, garble])
def test_a_lost_or_stale_index_changes_no_answer(sample, spoil):
    for name in sample.files:
        spoil(Path(name + ".db"))
    sample.assert_reads(sample.name)
    rows = sample.record["rows"]
    for field in sample.record["index_fields"] if rows else []:
        wanted = rows[-1][field]
        found = pr.open(sample.name).where(**{field: wanted})
        assert found.row_ids.tolist() == [at for at, row in enumerate(rows) if row[field] == wanted]


def test_a_set_can_be_moved(sample, tmp_path):
    moved = sample.folder.rename(tmp_path / "moved")
    sample.assert_reads(str(moved / sample.record["open"]))


@pytest.mark.parametrize("name", ["all_types", "blob_only", "int_array_single"])
@pytest.mark.parametrize("new_name", ["other.mindrecord", "no_suffix7"])
def test_a_single_file_can_be_renamed(tmp_path, name, new_name):
    sample = Sample(name, tmp_path / "set")
    sample.assert_reads(str(Path(sample.name).rename(sample.folder / new_name)))


def test_an_append_keeps_the_recorded_rows(sample):
    before, kept = list(mr.FileReader(sample.name).get_next()), []
    added = before[-3:] or [{"label": 1, "data": b"first"}]
    writer = mr.FileWriter.open_for_append(sample.files[-1])
    writer.write_raw_data(added)
    writer.commit()
    new = []
    for name, count in zip(sample.files, sample.record["rows_per_file"], strict=True):
        rows = recorded(mr.FileReader([name]).get_next())
        kept += rows[:count]
        new += rows[count:]
    assert kept == sample.expected(narrow=False)
    assert sorted(map(repr, new)) == sorted(map(repr, recorded(added)))
