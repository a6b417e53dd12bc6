"""The real data set, end to end, and the demo that uses it."""

import gzip
import os

import numpy as np
import pytest

import demo
import fashion_mnist
import pagerecord as pr
from fashion_mnist import DEBIAN_FOLDER


@pytest.fixture(scope="module")
def parts(request):
    if not DEBIAN_FOLDER.is_dir():
        (pytest.fail if request.config.getoption("--full") else pytest.skip)("needs dataset-fashion-mnist")
    return fashion_mnist.load(DEBIAN_FOLDER, "train"), fashion_mnist.load(DEBIAN_FOLDER, "t10k")


def test_all_70000_rows_survive_write_append_query_and_a_shuffled_epoch(tmp_path, parts):
    train, test = parts
    images, labels = (np.concatenate([train[name], test[name]]) for name in ("image", "label"))
    assert np.bincount(labels).tolist() == [7000] * 10
    schema = {**fashion_mnist.SCHEMA, "raw": {"type": "bytes"}, "n": {"type": "int64"}}

    def rows(start, stop):
        for n in range(start, stop):
            yield {"image": images[n], "label": labels[n], "raw": images[n].tobytes(), "n": n}

    pr.write(tmp_path / "f.prec", rows(0, 60_000), schema, index=["label"], shard_num=4)
    with pr.FileWriter.open_for_append(tmp_path / "f.prec2") as writer:
        writer.write_raw_data(rows(60_000, 70_000))

    ds = pr.open(tmp_path / "f.prec")
    assert ds.verify() == []
    for label, name in enumerate(fashion_mnist.CLASSES):
        found = ds.where(label=name)
        assert np.array_equal(found.row_ids, np.flatnonzero(labels == label))
        assert np.array_equal(found.column("image"), images[labels == label])
    order = []
    for batch in ds.shuffle(seed=1).batch(256):
        assert np.array_equal(batch["image"], images[batch["n"]])
        assert np.array_equal(batch["label"], labels[batch["n"]])
        assert batch["raw"].values.tobytes() == images[batch["n"]].tobytes()
        order += batch["n"].tolist()
    assert order != sorted(order) == list(range(70_000))
    for row, n in zip(ds.shuffle(seed=1), order, strict=True):
        assert row["raw"] == row["image"].tobytes() == images[n].tobytes()


def test_the_demo_says_when_its_data_is_generated(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(fashion_mnist, "DEBIAN_FOLDER", tmp_path / "absent")
    demo.main([])
    printed = capsys.readouterr().out
    assert "generated sample" in printed
    assert "All 70,000 rows came back bit for bit" in printed


@pytest.mark.usefixtures("parts")
def test_the_demo_takes_a_folder_and_names_a_bad_file(tmp_path, capsys):
    for part in ("train", "t10k"):
        for kind in ("images-idx3", "labels-idx1"):
            packed = (DEBIAN_FOLDER / f"t10k-{kind}-ubyte.gz").read_bytes()
            (tmp_path / f"{part}-{kind}-ubyte").write_bytes(gzip.decompress(packed))
    demo.main([str(tmp_path)])
    assert "All 20,000 rows" in capsys.readouterr().out
    os.truncate(tmp_path / "t10k-labels-idx1-ubyte", 500)
    with pytest.raises(SystemExit, match="t10k-labels-idx1-ubyte is not a whole IDX file"):
        demo.main([str(tmp_path)])
