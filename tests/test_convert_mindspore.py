"""Real MindSpore reads what `convert` exports, and `convert` reads what it writes."""

import datetime as dt

import numpy as np
import pytest

import pagerecord as pr
from sample_sets import exact

pytestmark = pytest.mark.full

SCHEMA = {
    "1st": {"type": "uint64"},
    "a flag": {"type": "bool"},
    "day": {"type": "date"},
    "half": {"type": "float16", "shape": [-1, 2]},
    "image": {"type": "bytes", "media": "image"},
    "label": {"type": "uint8", "nullable": True, "classes": ["a", "b", "c"]},
    "meta": {"type": "json"},
    "pixels": {"type": "uint8", "shape": [2, 2]},
    "score": {"type": "float32"},
}


@pytest.fixture(autouse=True)
def ms(peer, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("mindspore.dataset", "mindspore.mindrecord"):
        peer(name)
    return peer("mindspore")


def their_rows(ms, name):
    reader = ms.mindrecord.FileReader(name)
    rows = list(reader.get_next())
    reader.close()
    return rows


@pytest.mark.parametrize(("shards", "first"), [(1, "b.mindrecord"), (3, "b.mindrecord0")])
def test_mindspore_reads_pages_and_appends_to_an_export(ms, shards, first):
    rows = [
        {
            "1st": 2**63 - 1 - at,
            "a flag": at % 2 == 0,
            "day": dt.date(2024, 1, 1 + at % 28),
            "half": np.full((1 + at % 3, 2), at / 4, np.float16),
            "image": b"image %d" % at,
            "label": at % 3,
            "meta": {"at": at},
            "pixels": np.full((2, 2), 255 - at, np.uint8),
            "score": at + 0.5,
        }
        for at in range(100)
    ]
    pr.write("a.prec", rows, SCHEMA, index=["label", "1st", "day"], shard_num=shards)
    assert pr.convert("a.prec", "b.mindrecord").index_fields == ["label", "day"]
    expected = [
        {
            **{name: row[name] for name in ("1st", "image", "label", "score")},
            "a_flag": int(row["a flag"]),
            "day": row["day"].isoformat(),
            "half": row["half"].astype(np.float32),
            "meta": f'{{"at":{at}}}',
            "pixels": row["pixels"].astype(np.int32),
        }
        for at, row in enumerate(rows)
    ]
    assert exact(their_rows(ms, first)) == exact(expected)

    dataset = ms.dataset.MindDataset(first, ["pixels", "label"], shuffle=False).batch(100)
    (batch,) = dataset.create_dict_iterator(num_epochs=1, output_numpy=True)
    assert exact(batch) == exact(pr.open(first).select("pixels", "label").take(range(100)))

    pages = ms.mindrecord.MindPage(first)
    pages.category_field = "label"
    assert sorted(row["image"] for row in pages.read_at_page_by_name("2", 0, 50)) == sorted(
        row["image"] for row in rows[2::3]
    )

    writer = ms.mindrecord.FileWriter.open_for_append(first)
    writer.write_raw_data(expected[:10])
    writer.commit()
    pr.convert(pr.open("a.prec")[:5], first, append=True)
    assert exact(their_rows(ms, first)) == exact(list(pr.open(first)))
    assert len(pr.open(first)) == 115


def test_mindspore_reads_an_export_with_a_larger_page(ms):
    rows = [{"data": b"small"}, {"data": b"x" * (40 << 20)}]
    pr.write("a.prec", rows)
    pr.convert("a.prec", "b.mindrecord")
    assert their_rows(ms, "b.mindrecord") == rows


def test_values_that_mindspore_stores_beyond_their_types_are_reported(ms):
    rows = [{"count": 2**40, "score": 0.1}, {"count": 1, "score": 0.5}]
    writer = ms.mindrecord.FileWriter("a.mindrecord")
    writer.add_schema({"count": {"type": "int32"}, "score": {"type": "float32"}})
    writer.write_raw_data(rows)
    writer.commit()
    count, score = pr.convert("a.mindrecord", "b.prec").changes
    assert "int32 becomes int64" in count
    assert "is rounded" in score
    assert list(pr.open("b.prec")) == [{"count": 2**40, "score": float(np.float32(0.1))}, rows[1]]
    pr.convert("a.mindrecord", "b.mindrecord")
    assert their_rows(ms, "b.mindrecord") == rows
