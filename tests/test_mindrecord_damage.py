"""Without checksums a changed value can pass, but damage never crashes, and what shows is named."""

import json
import os
import shutil
import struct

import numpy as np
import pytest

import pagerecord as pr
from mindrecord_sets import HEADER, PAGE, create, header_of, ids, make_rows, set_header
from sample_sets import append, contents, exact

ROWS = make_rows(0, 600, 200)


@pytest.fixture
def path(tmp_path):
    return create(tmp_path / "t", ROWS, 3)


def patch(file, offset, data):
    with open(file, "r+b") as stream:
        stream.seek(offset)
        stream.write(data)


def test_any_changed_byte_gives_an_error_that_names_the_file_or_touches_one_row(tmp_path):
    rows = make_rows(36, 40, 6)
    path = create(tmp_path / "t", rows)
    data, (blob, raw) = path.read_bytes(), header_of(path)["page"]
    header = range(8 + struct.unpack_from("<Q", data)[0])
    records = [*range(HEADER, HEADER + blob["page_size"]), *range(HEADER + PAGE, len(data))]
    refused = 0
    for offset in [*header, *records]:
        for mask in (1, 0x80):
            patch(path, offset, bytes([data[offset] ^ mask]))
            try:
                found = list(pr.open(path))
            except pr.CorruptionError as error:
                refused += 1
                assert str(path) in str(error)  # noqa: PT017
            else:
                if offset not in header:
                    assert sum(exact(a) != exact(b) for a, b in zip(found, rows, strict=True)) <= 1
        patch(path, offset, data[offset : offset + 1])
    assert refused > len(header) + raw["page_size"]


def test_a_file_cut_at_any_length_is_refused(tmp_path):
    path = create(tmp_path / "t", ROWS[:3])
    size = path.stat().st_size
    for length in [*range(size - 1, size - 100, -1), HEADER + 5, HEADER, *range(800, -1, -7)]:
        os.truncate(path, length)
        with pytest.raises(pr.CorruptionError, match=r"t: .*(truncated|empty)"):
            pr.open(path)


@pytest.mark.parametrize("lost", [1, 3000, 50_000])
def test_a_file_cut_under_a_reader_is_an_error(path, lost):
    reader = pr.open(path)
    assert len(list(reader)) == 600
    os.truncate(path.parent / "t1", (path.parent / "t1").stat().st_size - lost)
    with pytest.raises(pr.CorruptionError, match=r"t1: .*truncated"):
        list(reader)


def change_page(header, number, **values):
    header["page"][number].update(values)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda h: h.update(version="4.0"), 'unknown version "4.0"'),
        (lambda h: h.update(page_size=100), "larger than the page size"),
        (lambda h: h.update(page_size=2**40), "out of range"),
        (lambda h: h.update(page_size=2**31 - 1), "truncated"),
        (lambda h: h.update(header_size=16), "larger than its own header_size"),
        (lambda h: h.update(shard_id=5), "not among those"),
        (lambda h: h.update(statistics=json.loads("[" * 40 + "]" * 40)), "less nesting"),
        (lambda h: h["schema"][0].update(blob_fields=["data"]), "blob fields"),
        (lambda h: h["schema"][0]["schema"]["id"].update(type="int128"), "unknown type"),
        (lambda h: h["schema"][0]["schema"]["boxes"].update(shape=[2**40]), "2 GiB"),
        (lambda h: h["schema"][0]["schema"]["boxes"].update(shape=[-1, 3]), "does not fit the field's shape"),
        (lambda h: h["index_fields"][0].update(index_field="data"), "not a scalar field"),
        (lambda h: change_page(h, 0, end_row_id=2**50), "do not fit its size"),
        (lambda h: change_page(h, 0, end_row_id=9), "do not add up"),
        (lambda h: change_page(h, 1, row_group_ids=[]), "lacks its raw records"),
        (lambda h: change_page(h, 1, row_group_ids=[{"id": 0, "offset": 99999}]), "outside itself"),
    ],
)
def test_a_header_that_claims_nonsense_is_refused(tmp_path, change, message):
    path = create(tmp_path / "t", ROWS[:10])
    header = header_of(path)
    change(header)
    set_header(path, header)
    with pytest.raises(pr.CorruptionError, match=f"t: .*{message}"):
        list(pr.open(path))


def test_verify_lists_each_damaged_row_and_skip_damaged_passes_over_them(path):
    for number in (5, 301):
        file = path.parent / f"t{number // 200}"
        patch(file, file.read_bytes().index(b"<%d>." % number) - 4, b"\x7f")
    with pytest.raises(pr.CorruptionError) as caught:
        pr.open(path).verify()
    assert [line.split("/")[-1] for line in caught.value.problems] == [
        f't{number // 200}: invalid value in field "data", row {number}: '
        "its length reaches outside the record"
        for number in (5, 301)
    ]
    assert "no checksums" in caught.value.warnings[0]
    with pytest.warns(RuntimeWarning, match="skipped"):
        assert ids(pr.open(path).skip_damaged()) == [i for i in range(600) if i not in (5, 301)]


def test_a_changed_value_passes_unless_the_index_remembers_it(path):
    file = path.parent / "t0"
    patch(file, file.read_bytes().index(b"<5>.") + 1, b"6")
    assert len(pr.open(path).verify()) == 1
    patch(file, file.read_bytes().index(b"\xa5label\x03") + 6, b"\x04")
    assert "disagree about row 3" in pr.open(path).verify()[1]


def test_text_that_is_not_utf8_is_damage(path):
    file = path.parent / "t0"
    patch(file, file.read_bytes().index("é17".encode()), b"\xff")
    for use in (list, lambda reader: reader.where("name > ''")):
        with pytest.raises(pr.CorruptionError, match='field "name", row 17: it is not UTF-8'):
            use(pr.open(path))


def test_an_oversized_int32_is_named_and_costs_no_other_field(tmp_path):
    schema = {"label": {"type": "int32"}, "n": {"type": "int64"}}
    path = create(tmp_path / "t", [{"label": 1, "n": 2**31}], schema=schema)
    header = header_of(path)
    header["schema"][0]["schema"]["n"]["type"] = "int32"
    set_header(path, header)
    with pytest.raises(pr.CorruptionError, match='field "n", row 0: 2147483648 does not fit int32'):
        pr.open(path)[0]
    assert pr.open(path).column("label").tolist() == [1]


@pytest.mark.parametrize("name", ["t", "t0", "t2"])
@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda folder: (folder / "t1").unlink(), "t1: shard 1 of 3 is missing"),
        (lambda folder: shutil.copy(folder / "t2", folder / "t1"), "t1: this is shard 2, not shard 1"),
        (
            lambda folder: shutil.copy(create(folder / "u", ROWS, 3).with_name("u1"), folder / "t1"),
            "t1: foreign",
        ),
        (lambda folder: patch(folder / "t1", 0, bytes(4096)), "t1: no valid MindRecord header"),
    ],
)
def test_a_bad_shard_is_named_and_keeps_writers_out(path, name, harm, message):
    harm(path.parent)
    before = contents(path.parent)
    for use in (pr.open, pr.FileWriter.open_for_append):
        with pytest.raises(pr.CorruptionError, match=message):
            use(path.parent / name)
    assert contents(path.parent) == before


def test_a_lost_first_shard_is_named(path):
    (path.parent / "t0").unlink()
    with pytest.raises(pr.CorruptionError, match="t0: shard 0 of 3 is missing"):
        pr.open(path)


def test_no_index_changes_an_answer_or_fails_an_append(path, tmp_path):
    stale = (tmp_path / "t0.db").read_bytes()
    append(path, make_rows(600, 630))
    (tmp_path / "t0.db").write_bytes(stale)
    (tmp_path / "t1.db").write_bytes(np.random.default_rng(0).bytes(9000))
    (tmp_path / "t2.db").unlink()
    assert sorted(ids(pr.open(path).where(label=0))) == list(range(0, 630, 7))
    assert len(pr.open(path).verify()) == 4
    append(path, make_rows(630, 631))
    assert len(pr.open(path).verify()) == 1


@pytest.mark.full
def test_encrypted_files_are_refused_by_name(tmp_path, peer):
    theirs = peer("mindspore.mindrecord")
    theirs.set_enc_key("0123456789012345")
    try:
        writer = theirs.FileWriter(str(tmp_path / "t"))
        writer.set_header_size(HEADER)
        writer.set_page_size(PAGE)
        writer.add_schema({"label": {"type": "int32"}})
        writer.write_raw_data([{"label": 1}, {"label": 2}])
        writer.commit()
    finally:
        theirs.set_enc_key(None)
    for name in ("t", "t*", "."):
        with pytest.raises(pr.CorruptionError, match=r"t: this MindRecord file is encrypted"):
            pr.open(tmp_path / name)
