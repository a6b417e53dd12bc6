"""MindRecord files under `pr.open`: names, queries, pipelines and commands."""

import json
import pickle
import shutil
import warnings

import numpy as np
import pytest

import pagerecord as pr
from mindrecord_sets import HEADER, PAGE, SCHEMA, create, header_of, ids, make_rows, set_header
from pagerecord.cli import main
from pagerecord.store.mindrecord_writer import MindRecordWriter
from sample_sets import append, batch_rows, exact, files

ROWS = make_rows(0, 900, 200)


@pytest.fixture
def path(tmp_path):
    return create(tmp_path / "t", ROWS, 3)


def test_rows_batches_and_columns_equal_what_was_written(path):
    reader = pr.open(path)
    assert len(header_of(path.parent / "t0")["page"]) > 3
    assert (reader.schema, reader.description, reader.index_fields) == (SCHEMA, "sample", ["label"])
    assert exact(list(reader)) == exact(ROWS)
    order = np.random.default_rng(0).permutation(900)
    assert exact(batch_rows(SCHEMA, reader.take(order))) == exact([ROWS[at] for at in order])
    assert reader.select("tokens")[39]["tokens"].tolist() == ROWS[39]["tokens"].tolist()


def test_queries_and_statistics_agree_with_our_own_format(path, tmp_path):
    pr.write(tmp_path / "ours", ROWS, SCHEMA, index=["label"])
    theirs, ours = pr.open(path), pr.open(tmp_path / "ours")
    for condition in ("label = 3", "score > 100 AND name < 'é5'", "_row_id IN (1, 899)", "id % 50 = 0"):
        assert ids(theirs.where(condition)) == ids(ours.where(condition)) != []
        assert ids(theirs[5::3].where(condition)) == ids(ours[5::3].where(condition))
    grouped = "SELECT label, count(*) AS n, max(name) AS last FROM rows GROUP BY label"
    assert theirs.sql(grouped) == ours.sql(grouped)
    assert theirs.statistics == ours.statistics


def test_sets_of_both_formats_join(path, tmp_path):
    more = make_rows(900, 950)
    pr.write(tmp_path / "ours", more, SCHEMA)
    joined = pr.open([path, tmp_path / "ours", path.parent / "t1"])
    batches = joined.shuffle().batch(64)
    rows = sorted((row for batch in batches for row in batch_rows(SCHEMA, batch)), key=lambda row: row["id"])
    assert exact(rows) == exact(ROWS + more)
    assert ids(joined.where("label = 0 AND id > 890")) == list(range(896, 950, 7))
    assert joined.statistics["id"]["max"] == 949


def test_a_pass_resumes_in_a_copy_of_the_set_but_not_in_other_rows(path, tmp_path):
    iterator = iter(pr.open(path).shuffle())
    next(iterator)
    state = json.loads(json.dumps(iterator.state_dict()))
    shutil.copytree(tmp_path, tmp_path / "copy")
    resumed = iter(pr.open(tmp_path / "copy").shuffle())
    resumed.load_state_dict(state)
    assert ids(resumed) == ids(iterator)
    create(path, [{**row, "label": 1} for row in ROWS], 3, overwrite=True)
    with pytest.raises(ValueError, match="other data"):
        iter(pr.open(path).shuffle()).load_state_dict(state)


def test_a_reader_keeps_its_rows_through_an_append_and_an_overwrite(path):
    reader = pr.open(path)
    pickled = pickle.dumps(reader)
    append(path, make_rows(900, 1500, 200))
    assert exact(list(reader)) == exact(list(pickle.loads(pickled))) == exact(ROWS)
    assert len(reader.verify()) == 1
    create(path, make_rows(1, 901, 200), 3, overwrite=True)
    assert exact(list(reader)) == exact(ROWS)
    with pytest.raises(pr.StaleError, match="replaced"):
        pickle.loads(pickled)


def test_there_are_no_versions(path):
    assert pr.open(path).version is None
    with pytest.raises(ValueError, match="keeps no versions"):
        pr.open(path, version=1)


@pytest.mark.parametrize("name", ["t", "t0", "t2", "t*", "t{0..2}", "."])
def test_any_name_of_a_set_opens_all_of_it_without_indexes(path, name):
    for index in path.parent.glob("*.db"):
        index.unlink()
    assert ids(pr.open(path.parent / name)) == list(range(900))


def test_a_renamed_set_opens_and_reindex_gives_it_its_new_names(path, tmp_path):
    for file in list(tmp_path.iterdir()):
        file.rename(tmp_path / f"u{file.name[1:]}")
    reader = pr.open(tmp_path / "u1")
    assert ids(reader) == list(range(900))
    assert sum("reindex" in line for line in reader.verify()) == 3
    assert main(["reindex", str(tmp_path / "u1")]) == 0
    assert header_of(tmp_path / "u2")["shard_addresses"] == ["u0", "u1", "u2"]
    assert len(pr.open(tmp_path / "u").verify()) == 1


def test_shards_numbered_without_padding_are_found(tmp_path):
    create(tmp_path / "t", ROWS[:24], 12)
    names = [f"t{number}" for number in range(12)]
    for number, name in enumerate(names):
        file = (tmp_path / f"t{number:02}").rename(tmp_path / name)
        set_header(file, {**header_of(file), "shard_addresses": names})
    assert ids(pr.open(tmp_path / "t11")) == ids(pr.open(tmp_path / "t")) == list(range(24))


def test_one_file_of_a_parallel_writer_warns_of_its_siblings(tmp_path):
    for number in range(3):
        create(tmp_path / f"t{number}", ROWS[number * 10 : number * 10 + 10])
    create(tmp_path / "alone7", ROWS[:1])
    for name in ("t0", "t2"):
        with pytest.warns(UserWarning, match=r"siblings .* such as t1") as caught:
            assert len(pr.open(tmp_path / name)) == 10
        assert caught[0].filename == __file__
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert ids(pr.open(tmp_path / "t*")) == list(range(30))
        assert len(pr.open([tmp_path / "t1"])) == 10
        assert len(pr.open(tmp_path / "alone7")) == 1
    with pytest.raises(FileNotFoundError, match="parallel writer"):
        pr.open(tmp_path / "t")


def test_other_files_that_start_with_a_length_and_json_are_not_taken_for_sets(path, tmp_path):
    (tmp_path / "model.safetensors").write_bytes(b"\x02" + bytes(7) + b"{}")
    assert len(pr.open(tmp_path)) == 900


def test_version_2_has_unpacked_integers_and_keeps_them_through_an_append(tmp_path):
    path = create(tmp_path / "t", [{"a": np.float32([1, 2]), "label": 0}], schema=_one_array("float32"))
    header = header_of(path)
    header["schema"][0]["schema"]["a"]["type"] = "int32"
    set_header(path, {**header, "version": "2.0"})
    append(path, [{"a": np.int32([7, -8, 9]), "label": 1}])
    assert [row["a"].tolist() for row in pr.open(path)] == [[0x3F800000, 0x40000000], [7, -8, 9]]
    assert header_of(path)["version"] == "2.0"
    assert np.int32([7, -8, 9]).tobytes() in path.read_bytes()[HEADER : HEADER + PAGE]


def test_an_empty_shape_reads_as_one_element_and_survives_an_append(tmp_path):
    path = create(tmp_path / "t", [{"a": np.float32([3]), "label": 0}], schema=_one_array("float32"))
    header = header_of(path)
    header["schema"][0]["schema"]["a"]["shape"] = []
    set_header(path, header)
    append(path, [{"a": [4], "label": 1}])
    assert pr.open(path).column("a").tolist() == [[3], [4]]
    assert header_of(path)["schema"] == header["schema"]


def _one_array(kind):
    return {"a": {"type": kind, "shape": [-1]}, "label": {"type": "int32"}}


def test_a_set_too_large_to_keep_each_rows_place_still_finds_every_row(tmp_path):
    count = 2**23 + 5
    with MindRecordWriter(tmp_path / "big") as writer:
        writer.add_schema({"n": {"type": "int32"}})
        writer.write_columns({"n": np.arange(2**17, dtype=np.int32)})
    # The same two pages again and again, as holes would not be records.
    header = header_of(tmp_path / "big")
    blob, raw = header["page"]
    data = (tmp_path / "big").read_bytes()
    size = -(-max(blob["page_size"], raw["page_size"]) // 4) * 4
    pages = [
        data[2**24 + at * 2**25 :][: page["page_size"]].ljust(size, b"\0")
        for at, page in enumerate((blob, raw))
    ]
    listed = []
    with open(tmp_path / "big", "r+b") as stream:
        stream.seek(2**24)
        for group in range(count // 2**17 + 1):
            stream.write(b"".join(pages))
            rows = {"start_row_id": group << 17, "end_row_id": group + 1 << 17}
            listed.append({**blob, **rows, "page_id": 2 * group, "page_type_id": group})
            listed.append({**raw, "page_id": 2 * group + 1, "row_group_ids": [{"id": group, "offset": 0}]})
    set_header(tmp_path / "big", {**header, "page": listed, "page_size": size})
    reader = pr.open(tmp_path / "big")
    positions = np.r_[0:9, np.random.default_rng(0).integers(len(reader), size=500), len(reader) - 1]
    assert len(reader) > count
    assert reader.take(positions)["n"].tolist() == (positions % 2**17).tolist()


def test_names_that_sql_cannot_tell_apart_are_refused_in_queries_alone(tmp_path):
    schema = {name: {"type": "int32"} for name in ("a", "A", "_row_id", "label")}
    path = create(tmp_path / "t", [{"a": 1, "A": 2, "_row_id": 9, "label": 3}], schema=schema)
    reader = pr.open(path)
    assert list(reader.where(label=3)) == [{"A": 2, "_row_id": 9, "a": 1, "label": 3}]
    for name in ("a", "A", "_row_id"):
        with pytest.raises(pr.QueryError, match="ambiguous"):
            reader.where(**{name: 1})


def test_every_command_works(path, capsys):
    def run(*arguments):
        assert main([arguments[0], str(path), *arguments[1:]]) == 0
        return capsys.readouterr().out

    info = json.loads(run("info", "--json"))
    assert (info["format"], info["rows"], info["version"]) == ("mindrecord", 900, None)
    assert [shard["index"]["rows"] for shard in info["shards"]] == [300] * 3
    assert "mindrecord" in run("info")
    assert "é2" in run("head", "-n", "3")
    assert run("query", "label = ?", "3", "--count") == "129\n"
    assert json.loads(run("sql", "SELECT sum(id) AS s FROM rows", "--json")) == {"s": 404550}
    assert "cannot be detected" in run("verify")
    assert run("verify").endswith("all 900 rows are well formed\n")
    before = files(path.parent)
    (path.parent / "t1.db").write_bytes(b"junk")
    assert "t1.db" in run("verify")
    assert "rebuilt 3" in run("reindex")
    assert "t1.db" not in run("verify")
    assert files(path.parent) == before
