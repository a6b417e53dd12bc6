"""MindSpore's FileWriter, FileReader and MindPage in `pagerecord.mindrecord`, on both file formats."""

import datetime as dt
import errno
import json
import math
import os
import pickle
import sys
import warnings
from collections import OrderedDict, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import pagerecord as pr
from pagerecord import mindrecord as mr
from sample_sets import contents, exact, files, run_python

SCHEMA = {
    "name": {"type": "string"},
    "label": {"type": "int32"},
    "data": {"type": "bytes"},
    "score": {"type": "float64"},
    "Boxes": {"type": "float32", "shape": [-1, 2]},
}
SMALL_PAGE = 1 << 15


def make_rows(start, stop):
    return [
        {
            "name": f"row {i}",
            "label": (2, 10, -1)[i % 3],
            "data": b"%d\0" % i,
            "score": i / 2,
            "Boxes": np.full((i % 3, 2), i, np.float32),
        }
        for i in range(start, stop)
    ]


def new_writer(name="a", shards=1, schema=SCHEMA, index=None, kind=mr.FileWriter, **options):
    writer = kind(name, shards, **options)
    writer.add_schema(schema, "a test")
    if index:
        writer.add_index(index)
    return writer


def create(rows, name="a", shards=1, **options):
    writer = new_writer(name, shards, **options)
    writer.write_raw_data(rows)
    writer.commit()
    return name if shards == 1 else name + "0"


def read(name="a", **options):
    return exact(list(mr.FileReader(name, **options).get_next()))


def stored(spec, value):
    """A value after its way through a set of one field."""
    create([{"x": value}], schema={"x": spec})
    return read()[0]["x"]


def categories(name, field):
    pages = mr.MindPage(name)
    pages.category_field = field
    return pages, [
        (one["name"], one["count"]) for one in json.loads(pages.read_category_info())["categories"]
    ]


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=[mr.FileWriter, pr.FileWriter], ids=["mindrecord", "pagerecord"])
def kind(request):
    return request.param


class TestModule:
    def test_it_does_not_import_mindspore(self):
        assert run_python("from pagerecord.mindrecord import *; print('mindspore' in sys.modules)") == "False"

    def test_its_exceptions_are_pagerecord_errors_that_name_their_class(self):
        kinds = [getattr(mr, name) for name in mr.__all__ if name.endswith("Error")]
        assert len(kinds) > 30
        for one in kinds:
            assert one.__mro__[1:4] == (mr.MindRecordException, pr.PageRecordError, Exception)
            assert str(pickle.loads(pickle.dumps(one("why")))) == f"[{one.__name__}]: why"

    def test_the_statuses_equal_their_numbers(self):
        assert [(one.name, one) for one in mr.MSRStatus] == [("SUCCESS", 0), ("FAILED", 1)]
        assert list(mr.MSRStatus) == [mr.SUCCESS, mr.FAILED]

    @pytest.mark.parametrize("call", [lambda: mr.set_enc_key("k" * 16), mr.set_enc_mode, mr.set_dec_mode])
    def test_encryption_is_refused(self, call):
        with pytest.raises(NotImplementedError, match="encryption is not supported") as caught:
            call()
        assert isinstance(caught.value, pr.PageRecordError)

    def test_encryption_can_be_turned_off(self):
        assert mr.set_enc_key(None) is None

    @pytest.mark.parametrize("name", ["", None, Path("a"), b"a", "a/", " a", "a ", "a*", "a;b", "a\0"])
    @pytest.mark.parametrize(
        "call", [mr.FileWriter, mr.FileWriter.open_for_append, mr.FileReader, mr.MindPage]
    )
    def test_a_bad_file_name_is_refused(self, call, name):
        with pytest.raises(mr.ParamValueError, match="file name"):
            call(name)


class TestErrors:
    @pytest.mark.parametrize("call", [mr.FileWriter.open_for_append, mr.FileReader, mr.MindPage])
    def test_a_missing_file_is_a_runtime_error_too(self, call):
        with pytest.raises(RuntimeError, match="absent") as caught:
            call("absent")
        for error in (caught.value, pickle.loads(pickle.dumps(caught.value))):
            assert isinstance(error, FileNotFoundError)
            assert isinstance(error, pr.PageRecordError)
            assert (error.errno, str(error)) == (errno.ENOENT, str(caught.value))

    def test_damage_is_a_runtime_error_too(self, kind):
        create(make_rows(0, 50), kind=kind)
        os.truncate("a", os.path.getsize("a") - 300)
        with pytest.raises(pr.CorruptionError) as caught:
            read()
        assert isinstance(caught.value, RuntimeError)

    def test_damage_that_is_found_during_a_pass_is_a_runtime_error_too(self):
        create(make_rows(0, 50), kind=pr.FileWriter)
        Path("a").write_bytes(Path("a").read_bytes().replace(b"48\x0049\0", b"48\x0094\0"))
        reader, (pages, _) = mr.FileReader("a"), categories("a", "label")
        for call in (lambda: list(reader.get_next()), lambda: pages.read_at_page_by_name("10", 0, 50)):
            with pytest.raises(pr.CorruptionError) as caught:
                call()
            assert isinstance(caught.value, RuntimeError)

    def test_a_second_writer_is_a_runtime_error_too(self, kind):
        first = mr.FileWriter.open_for_append(create(make_rows(0, 2), kind=kind))
        with pytest.raises(pr.LockedError) as caught:
            mr.FileWriter.open_for_append("a")
        assert isinstance(caught.value, RuntimeError)
        first.abort()
        assert mr.FileWriter.open_for_append("a").commit() is None


class TestFileWriter:
    def test_it_leaves_mindrecord_files_and_their_indexes(self, tmp_path):
        create(make_rows(0, 9), shards=3)
        assert files(tmp_path) == ["a0", "a0.db", "a1", "a1.db", "a2", "a2.db"]
        start = Path("a1").read_bytes()[:4096]
        header = json.loads(start[8 : 8 + int.from_bytes(start[:8], "little")])
        assert (header["shard_id"], header["schema"][0]["desc"]) == (1, "a test")
        assert read("a2") == exact(make_rows(0, 9))

    def test_the_folder_is_first_looked_at_by_a_write(self):
        writer = new_writer("later/a")
        with pytest.raises(RuntimeError, match="later"):
            writer.write_raw_data(make_rows(0, 2))
        os.mkdir("later")
        writer.write_raw_data(make_rows(2, 4))
        writer.commit()
        assert read("later/a") == exact(make_rows(2, 4))

    def test_an_existing_set_is_kept(self, tmp_path):
        create(make_rows(0, 2))
        before, writer = contents(tmp_path), new_writer()
        with pytest.raises(RuntimeError, match="overwrite"):
            writer.commit()
        assert contents(tmp_path) == before

    def test_overwrite_keeps_the_old_set_until_the_commit(self, kind):
        create(make_rows(0, 2), kind=kind)
        writer = new_writer(overwrite=True)
        writer.write_raw_data(make_rows(5, 8))
        assert read() == exact(make_rows(0, 2))
        writer.commit()
        assert read() == exact(make_rows(5, 8))

    def test_a_commit_needs_a_schema_but_no_rows(self):
        writer = mr.FileWriter("a", 2)
        with pytest.raises(RuntimeError, match="add_schema"):
            writer.commit()
        writer.add_schema(SCHEMA)
        writer.commit()
        assert (read("a1"), mr.MindPage("a0").candidate_fields) == ([], ["label", "name", "score"])

    def test_the_schema_is_copied(self):
        schema = {"x": {"type": "int32", "shape": [1]}}
        writer = new_writer(schema=schema)
        schema["x"]["shape"].append(2)
        writer.commit()
        assert mr.FileReader("a").schema() == {"x": {"type": "int32", "shape": [1]}}

    @pytest.mark.parametrize("end", ["commit", "abort"])
    @pytest.mark.parametrize("appends", [False, True])
    def test_a_closed_writer_takes_nothing(self, end, appends):
        writer = mr.FileWriter.open_for_append(create(make_rows(0, 1))) if appends else new_writer()
        getattr(writer, end)()
        for call in (writer.commit, lambda: writer.write_raw_data(make_rows(0, 1))):
            with pytest.raises(RuntimeError, match="closed"):
                call()

    def test_abort_leaves_no_file(self, tmp_path):
        writer = new_writer()
        writer.write_raw_data(make_rows(0, 5))
        writer.abort()
        assert files(tmp_path) == []

    def test_a_writer_that_is_dropped_after_an_error_warns_and_frees_the_set(self):
        writer = new_writer()
        writer.write_raw_data(make_rows(0, 5))
        with pytest.raises(pr.RowError):
            writer.write_raw_data([{}])
        with pytest.warns(RuntimeWarning, match="without commit"):
            del writer
        assert read(create(make_rows(0, 1))) == exact(make_rows(0, 1))

    @pytest.mark.parametrize(
        ("change", "words"),
        [
            ({"label": "3"}, 'row 2, field "label": expected int32'),
            ({"label": 2**31}, "does not fit int32"),
            ({"label": 0.5}, "does not fit int32"),
            ({"name": None}, 'field "name"'),
            ({"data": "text"}, 'field "data"'),
            ({"Boxes": np.zeros(3, np.float32)}, r"expected shape \[-1, 2\], found shape \(3,\)"),
            ({"Boxes": 3}, 'field "Boxes"'),
            ({"data": bytes(SMALL_PAGE)}, "page"),
        ],
    )
    def test_a_bad_row_rejects_its_call_and_nothing_else(self, change, words):
        writer = new_writer()
        writer.set_page_size(SMALL_PAGE)
        writer.write_raw_data(make_rows(0, 2))
        rows = make_rows(2, 6)
        rows[2].update(change)
        before = exact(rows)
        with pytest.raises(pr.RowError, match=words) as caught:
            writer.write_raw_data(rows)
        assert isinstance(caught.value, RuntimeError)
        assert exact(rows) == before
        writer.write_raw_data(make_rows(6, 8))
        writer.commit()
        assert read() == exact(make_rows(0, 2) + make_rows(6, 8))

    @pytest.mark.parametrize("row", [{"x": "text"}, {}])
    def test_a_refusal_names_the_declared_type(self, row):
        writer = new_writer(schema={"x": {"type": "float32"}})
        with pytest.raises(pr.RowError, match="expected float32"):
            writer.write_raw_data([row])
        writer.abort()

    def test_extra_keys_are_ignored_and_missing_ones_are_not(self):
        writer = new_writer(schema={"x": {"type": "int32"}})
        rows = [{"x": 1, "more": object(), 5: 6}, OrderedDict(x=2), defaultdict(int, y=3)]
        with pytest.raises(pr.RowError, match=r'row 2, field "x".*missing'):
            writer.write_raw_data(rows)
        with pytest.raises(mr.ParamTypeError, match="row 1"):
            writer.write_raw_data([{"x": 0}, [1]])
        writer.write_raw_data(rows[:2])
        writer.commit()
        assert read() == exact([{"x": 1}, {"x": 2}])
        assert [len(row) for row in rows] == [3, 1, 1]

    @pytest.mark.parametrize(
        ("spec", "value", "expected"),
        [
            ({"type": "float32"}, 3, 3.0),
            ({"type": "float32"}, 0.1, 0.1),
            ({"type": "float32"}, np.float32(0.1), float(np.float32(0.1))),
            *(({"type": "float64"}, one, one) for one in (2.0, 1e-30, 3.00000005, 1e19, 1e300, -0.0)),
            ({"type": "int32"}, np.int64(-7), -7),
            ({"type": "int64"}, True, 1),
            ({"type": "string"}, np.str_("é\0x"), "é\0x"),
            ({"type": "bytes"}, bytearray(b"ab"), b"ab"),
            ({"type": "bytes"}, b"", b""),
            ({"type": "bytes"}, b"ENCRYPT", b"ENCRYPT"),
            ({"type": "string"}, "ENCRYPT", "ENCRYPT"),
            ({"type": "int32", "shape": [-1]}, [1, 2], np.array([1, 2], np.int32)),
            ({"type": "int32", "shape": [-1]}, np.array(7, np.int32), np.array([7], np.int32)),
            ({"type": "int32", "shape": [2]}, np.arange(2), np.arange(2, dtype=np.int32)),
            ({"type": "int64", "shape": [-1, 3]}, np.arange(6), np.arange(6).reshape(2, 3)),
            ({"type": "int64", "shape": [4]}, np.arange(4).reshape(2, 2).T, np.array([0, 2, 1, 3])),
            ({"type": "float64", "shape": [2, -1]}, np.zeros(0), np.zeros((2, 0))),
        ],
    )
    def test_values_are_stored_without_loss(self, spec, value, expected):
        assert stored(spec, value) == exact(expected)

    def test_plain_rows_take_no_step_in_python_each(self):
        def steps(count):
            rows, events = make_rows(0, count), []
            sys.setprofile(lambda frame, event, _: events.append(event))
            try:
                writer.write_raw_data(rows)
            finally:
                sys.setprofile(None)
            return len(events)

        writer = new_writer()
        steps(1)
        assert steps(2000) < 500
        writer.abort()

    def test_the_same_calls_give_the_same_files(self, tmp_path):
        for folder in ("one", "two"):
            os.mkdir(folder)
            writer = new_writer(f"{folder}/a", 3)
            writer.set_header_size(1 << 14)
            writer.set_page_size(SMALL_PAGE)
            for start in range(0, 40, 4):
                writer.write_raw_data(make_rows(start, start + 4))
            writer.commit()
        assert contents(tmp_path / "one") == contents(tmp_path / "two")

    def test_the_parallel_writer_makes_one_set(self):
        writer = new_writer(shards=2)
        writer.set_header_size(1 << 14)
        writer.set_page_size(SMALL_PAGE)
        for start in (0, 4, 8):
            writer.write_raw_data(make_rows(start, start + 4), parallel_writer=True)
        writer.commit()
        assert sorted(read("a1"), key=repr) == sorted(read(["a0", "a1"]), key=repr)
        assert sorted(pr.open("a1").column("score")) == [i / 2 for i in range(12)]
        assert os.path.getsize("a0") < 4 * SMALL_PAGE

    def test_threads_can_share_a_writer(self):
        writer = new_writer()
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(writer.write_raw_data, [make_rows(i, i + 5) for i in range(0, 40, 5)]))
        writer.commit()
        assert sorted(pr.open("a").column("score")) == [i / 2 for i in range(40)]

    def test_sizes_can_be_set_until_the_first_row(self):
        writer, rows = new_writer(), [{**make_rows(0, 1)[0], "data": bytes(SMALL_PAGE)}]
        writer.set_page_size(SMALL_PAGE)
        with pytest.raises(pr.RowError, match="page"):
            writer.write_raw_data(rows)
        writer.set_page_size(2 * SMALL_PAGE)
        writer.write_raw_data(rows)
        for call in (writer.set_page_size, writer.set_header_size):
            with pytest.raises(RuntimeError):
                call(4 * SMALL_PAGE)
        writer.commit()
        assert read() == exact(rows)

    def test_a_full_header_fails_the_call_and_keeps_earlier_rows(self):
        writer = new_writer(schema={"data": {"type": "bytes"}})
        writer.set_header_size(1 << 14)
        writer.set_page_size(SMALL_PAGE)
        row = {"data": bytes(20_000)}
        writer.write_raw_data([row] * 20)
        with pytest.raises(pr.RowError, match="header"):
            writer.write_raw_data([row] * 200)
        writer.commit()
        assert read() == exact([row] * 20)

    def test_index_calls_add_up_and_a_bad_one_adds_nothing(self):
        writer = new_writer(index=["score"])
        for names, error in [(["name", "data"], mr.MRMDefineIndexError), (["name", "lable"], RuntimeError)]:
            with pytest.raises(error, match=names[1]):
                writer.add_index(names)
        writer.write_raw_data(make_rows(0, 3))
        writer.add_index(["label"])
        writer.commit()
        assert mr.MindPage("a").candidate_fields == ["score", "label"]

    @pytest.mark.parametrize("names", [["1st"], ["Key", "key"], ["inc"]])
    def test_names_that_mindspore_cannot_index_are_stored(self, names):
        row = {name: at for at, name in enumerate([*names, "z"])}
        schema = {name: {"type": "int32"} for name in row}
        assert read(create([row], schema=schema)) == exact([row])
        with pytest.warns(RuntimeWarning, match="not indexed"):
            create([row], "b", schema=schema, index=list(row))
        assert read("b") == exact([row])
        for name in "ab":
            candidates = set(mr.MindPage(name).candidate_fields)
            assert {"z"} <= candidates < set(row)

    def test_the_default_index_does_not_limit_the_number_of_fields(self):
        row = {f"f{at}": at for at in range(1100)}
        assert read(create([row], schema={name: {"type": "int32"} for name in row})) == exact([row])

    @pytest.mark.parametrize("value", [math.nan, math.inf])
    def test_a_float_that_cannot_be_indexed_is_stored_and_its_field_leaves_the_index(self, value):
        rows = [{**row, "score": value} for row in make_rows(0, 2)]
        with pytest.warns(RuntimeWarning, match="score"):
            create(rows)
        assert (read(), mr.MindPage("a").candidate_fields) == (exact(rows), ["label", "name"])

    def test_an_append_keeps_the_format_and_shows_at_the_commit(self, kind):
        create(make_rows(0, 4), shards=2, kind=kind, index=["label"])
        writer = mr.FileWriter.open_for_append("a1")
        with pytest.raises(mr.MRMAddSchemaError):
            writer.add_schema(SCHEMA)
        writer.set_page_size(SMALL_PAGE)
        added = [{**row, "Boxes": row["Boxes"].ravel(), "more": 1} for row in make_rows(4, 8)]
        writer.write_raw_data(added)
        assert mr.FileReader("a0").len() == 4
        writer.commit()
        assert sorted(read("a0"), key=repr) == sorted(read(create(make_rows(0, 8), "b")), key=repr)
        ds = pr.open("a0")
        assert (ds.version, ds.index_fields) == (2 if kind is pr.FileWriter else None, ["label"])

    def test_an_append_adds_no_index_to_a_pagerecord_set(self):
        writer = mr.FileWriter.open_for_append(create(make_rows(0, 4), kind=pr.FileWriter))
        writer.write_raw_data(make_rows(4, 5))
        writer.commit()
        assert pr.open("a").index_fields == []

    def test_an_append_can_index_any_scalar_of_a_pagerecord_set(self):
        create([{"1 é": True}], schema={"1 é": {"type": "bool"}}, kind=pr.FileWriter)
        writer = mr.FileWriter.open_for_append("a")
        writer.add_index(["1 é"])
        writer.commit()
        assert pr.open("a").index_fields == ["1 é"]


class TestFileReader:
    def test_rows_have_their_scalars_first(self, kind):
        rows = read(create(make_rows(0, 30), shards=3, kind=kind))
        assert rows == exact(make_rows(0, 30))
        assert list(rows[0]) == ["label", "name", "score", "Boxes", "data"]

    def test_columns_pick_fields_and_order_the_blobs(self, kind):
        reader = mr.FileReader(
            create(make_rows(0, 2), kind=kind), columns=["data", "score", "Boxes", "name"] * 2
        )
        assert list(next(reader.get_next())) == ["name", "score", "data", "Boxes"]
        assert list(reader.schema().items()) == sorted(SCHEMA.items())
        with pytest.raises(RuntimeError, match='did you mean "label"'):
            mr.FileReader("a", columns=["lable"])

    def test_indexed_columns_alone_keep_their_values(self, kind):
        rows = [{"name": "a\0b", "score": 1 / 3}]
        create([{**make_rows(0, 1)[0], **rows[0]}], kind=kind, index=["name", "score"])
        assert read(columns=["name", "score"]) == exact(rows)

    def test_generators_share_one_pass(self, kind):
        reader = mr.FileReader(create(make_rows(0, 4), kind=kind))
        assert next(reader.get_next())["score"] == 0
        assert [row["score"] for row in reader.get_next()] == [0.5, 1, 1.5]
        assert (list(reader.get_next()), reader.len()) == ([], 4)

    def test_close_ends_the_pass(self, kind):
        reader = mr.FileReader(create(make_rows(0, 4), kind=kind))
        rows = reader.get_next()
        first = next(rows)
        reader.close()
        reader.close()
        assert (list(rows), list(reader.get_next()), reader.len(), reader.schema()) == ([], [], 4, SCHEMA)
        assert exact(first) == exact(make_rows(0, 1)[0])

    def test_a_list_reads_those_mindrecord_files(self):
        create(make_rows(0, 6), shards=3)
        assert read(["a2", "a0", "a2"]) == exact(make_rows(4, 6) + make_rows(0, 2) + make_rows(4, 6))

    def test_a_list_reads_pagerecord_sets_whole(self):
        create(make_rows(0, 6), shards=3, kind=pr.FileWriter)
        create(make_rows(6, 8), "b", kind=pr.FileWriter)
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            assert (
                read(["b", "a0", "a1", "a2"]) == read(["b", "a"]) == exact(make_rows(6, 8) + make_rows(0, 6))
            )
        with pytest.warns(RuntimeWarning, match="2 of the 3 shards"):
            assert read(["b", "a1", "a2"]) == exact(make_rows(6, 8) + make_rows(0, 6))

    def test_a_list_of_files_with_other_fields_is_refused(self, kind):
        names = [create(make_rows(0, 1), kind=kind), create([{"x": 1}], "b", schema={"x": {"type": "int32"}})]
        with pytest.raises(RuntimeError, match="b"):
            mr.FileReader(names)

    def test_an_empty_list_is_refused(self):
        with pytest.raises(mr.ParamValueError, match="empty"):
            mr.FileReader([])

    def test_the_default_number_of_consumers_suits_any_machine(self, monkeypatch):
        monkeypatch.setattr(os, "cpu_count", lambda: 1)
        assert mr.FileReader(create(make_rows(0, 2)), num_consumer=4).len() == 2
        with pytest.raises(mr.ParamValueError, match="1 to 4"):
            mr.FileReader("a", 5)


class TestMindPage:
    def test_categories_are_sorted_as_text(self, kind):
        pages = mr.MindPage(create(make_rows(0, 10), shards=2, kind=kind, index=["score", "label"]))
        assert (pages.candidate_fields, pages.category_field) == (["score", "label"], None)
        pages.category_field = "label"
        assert pages.read_category_info() == (
            '{"categories":[{"count":3,"id":0,"name":"-1"},{"count":3,"id":1,"name":"10"},'
            '{"count":4,"id":2,"name":"2"}],"key":"label_0"}'
        )

    def test_pages_follow_the_read_order(self, kind):
        pages, _ = categories(create(make_rows(0, 20), shards=2, kind=kind), "label")
        wanted = exact(make_rows(0, 20)[::3])
        for page in range(3):
            assert exact(pages.read_at_page_by_id(2, page, 3)) == wanted[3 * page : 3 * page + 3]
            assert exact(pages.read_at_page_by_name("2", page, 3)) == wanted[3 * page : 3 * page + 3]
        assert list(pages.read_at_page_by_id(0, 0, 10**30)[0]) == ["label", "name", "score", "Boxes", "data"]
        with pytest.raises(RuntimeError, match="only 7 rows"):
            pages.read_at_page_by_id(2, 1, 7)
        with pytest.raises(RuntimeError, match="3 categories"):
            pages.read_at_page_by_id(3, 0, 1)
        with pytest.raises(RuntimeError, match="no category '02'"):
            pages.read_at_page_by_name("02", 0, 1)

    def test_the_field_can_be_changed_to_another_candidate(self, kind):
        pages = mr.MindPage(create(make_rows(0, 4), kind=kind, index=["label", "name"]))
        with pytest.raises(RuntimeError, match="category_field"):
            pages.read_category_info()
        for field, first in [("label", "row 2"), ("name", "row 0")]:
            pages.category_field = field
            assert pages.read_at_page_by_id(0, 0, 1)[0]["name"] == first
        with pytest.raises(mr.MRMDefineCategoryError, match="score"):
            pages.category_field = "score"
        assert pages.category_field == "name"

    def test_floats_that_share_a_name_share_a_category(self, kind):
        values = [2.0, 0.1 + 0.2, 1e20, 0.3, -0.0, 0.0, 1 / 3]
        create([{"x": one} for one in values], schema={"x": {"type": "float64"}}, kind=kind)
        pages, found = categories("a", "x")
        assert found == [("0.0", 2), ("0.3", 2), ("0.333333333333333", 1), ("1.0e+20", 1), ("2.0", 1)]
        assert pages.read_at_page_by_name("0.3", 0, 5) == [{"x": 0.1 + 0.2}, {"x": 0.3}]

    def test_a_set_without_rows_has_no_categories(self, kind):
        new_writer(kind=kind).commit()
        assert categories("a", "name")[1] == categories("a", "score")[1] == []

    @pytest.mark.parametrize(
        ("type_", "values", "expected"),
        [
            ("string", ["None", None, "", None], [(None, 2), ("", 1), ("None", 1)]),
            ("int8", [None, None], [(None, 2)]),
            ("float32", [math.nan, -math.inf, math.nan, None], [(None, 1), ("-Inf", 1), ("NaN", 2)]),
            ("bool", [True, False, True], [("False", 1), ("True", 2)]),
            ("date", [dt.date(2020, 1, 2)], [("2020-01-02", 1)]),
            ("json", [{"k": 1}, [1], {"k": 1}], [("[1]", 1), ('{"k": 1}', 2)]),
        ],
    )
    def test_pagerecords_other_values_have_categories(self, type_, values, expected):
        schema = {"x": {"type": type_, "nullable": True}}
        pages, found = categories(
            create([{"x": one} for one in values], schema=schema, kind=pr.FileWriter), "x"
        )
        assert found == expected
        assert [len(pages.read_at_page_by_id(at, 0, 9)) for at in range(len(found))] == [n for _, n in found]

    def test_close_releases_the_files(self, kind):
        pages, _ = categories(create(make_rows(0, 4), kind=kind), "label")
        pages.close()
        with pytest.raises(RuntimeError, match="closed"):
            pages.read_at_page_by_id(0, 0, 1)


def test_a_list_may_mix_the_two_formats():
    schema = {"label": {"type": "int32"}, "score": {"type": "float32"}}
    rows = [{"label": i % 2, "score": i + 0.5} for i in range(4)]
    writer = new_writer("theirs", schema=schema)
    writer.write_raw_data(rows[:2])
    writer.commit()
    pr.write("ours", rows[2:], schema=schema)
    for names, wanted in ((["theirs", "ours"], rows), (["ours", "theirs"], rows[2:] + rows[:2])):
        reader = mr.FileReader(names)
        assert (list(reader.get_next()), reader.schema()) == (wanted, schema)
    pages = mr.MindPage(["theirs", "ours"])
    pages.category_field = "label"
    assert pages.read_at_page_by_name("1", 0, 9) == rows[1::2]

    pr.write("other", [{"label": "a", "score": 1.0}])
    with pytest.raises(RuntimeError, match='differ at field "label"'):
        mr.FileReader(["theirs", "other"])


def linked_set(shards):
    os.mkdir("real")
    writer = new_writer("real/a", shards)
    writer.write_raw_data(make_rows(0, 4))
    writer.commit()


def append_two(name):
    writer = mr.FileWriter.open_for_append(name)
    writer.write_raw_data(make_rows(4, 6))
    writer.commit()


@pytest.mark.parametrize("name", ["a", "a1"])
def test_an_append_through_links_keeps_the_real_indexes_right(name):
    linked_set(2)
    names = os.listdir("real")
    for one in names:
        os.symlink(f"real/{one}", one)
    append_two(name)
    assert all(map(os.path.islink, names))
    assert (len(pr.open("real/a")), pr.open("real/a").verify()[1:]) == (6, [])


def test_an_append_through_a_link_of_another_name_does_not_rename_the_set():
    linked_set(1)
    os.symlink("real/a", "latest")
    append_two("latest")
    assert sorted(os.listdir()) == ["latest", "real"]
    assert (len(pr.open("real/a")), pr.open("real/a").verify()[1:]) == (6, [])


def test_links_into_a_store_of_blobs_stand_for_themselves():
    linked_set(2)
    for number, one in enumerate(os.listdir("real")):
        os.rename(f"real/{one}", f"real/{number}x")
        os.symlink(f"real/{number}x", one)
    append_two("a0")
    assert (len(pr.open("a")), pr.open("a").verify()[1:]) == (6, [])


def test_links_to_several_disks_stand_for_themselves():
    linked_set(2)
    os.mkdir("other")
    for one in os.listdir("real"):
        place = f"other/{one}" if one.startswith("a1") else f"real/{one}"
        os.rename(f"real/{one}", place)
        os.symlink(place, one)
    append_two("a0")
    assert (len(pr.open("a")), pr.open("a").verify()[1:]) == (6, [])


def test_the_warning_of_siblings_gives_advice_that_a_file_reader_can_follow():
    for name in ("a0", "a1"):
        new_writer(name).commit()
    with pytest.warns(UserWarning, match="a list of them or, except in FileReader and MindPage, the pattern"):
        mr.FileReader("a0")
