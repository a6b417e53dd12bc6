"""Schemas are checked when they are given, and come back as they were."""

import pytest

import pagerecord as pr
from sample_sets import SCHEMA, create, files, make_rows, new_writer

INT = {"type": "int32"}


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ({}, "at least one field"),
        (["x"], "a schema is a dict"),
        ({"": INT}, "non-empty text"),
        ({1: INT}, "non-empty text"),
        ({"_row_id": INT}, "reserved"),
        ({"_ROW_ID": INT}, "reserved"),
        ({"x": INT, "X": INT}, '"x" and "X" differ only in case'),
        ({"x": "int32"}, 'field "x": expected a dict'),
        ({"x": {"type": "int"}}, 'field "x": unknown type "int"; the types are .*int64'),
        ({"x": {**INT, "shap": [1]}}, 'unknown key "shap"; did you mean "shape"'),
        ({"x": {**INT, "shape": 3}}, "a shape is a list of integers"),
        ({"x": {**INT, "shape": [1.0]}}, "a shape is a list of integers"),
        ({"x": {**INT, "shape": [0]}}, 'field "x": a dimension is positive'),
        ({"x": {**INT, "shape": [-2]}}, 'field "x": a dimension is positive'),
        ({"x": {**INT, "shape": [2**40, 2**40]}}, 'field "x": the shape exceeds'),
        ({"x": {"type": "string", "shape": [2]}}, "only numeric types take a shape"),
        ({"x": {**INT, "nullable": "no"}}, "nullable is True or False"),
        ({"x": {**INT, "classes": "ab"}}, "classes is a list of names"),
    ],
)
def test_a_bad_schema_is_refused_and_a_good_one_may_follow(tmp_path, schema, message):
    with pr.FileWriter(tmp_path / "t") as writer:
        with pytest.raises(pr.SchemaError, match=message):
            writer.add_schema(schema)
        writer.add_schema(SCHEMA)
    assert pr.open(tmp_path / "t").schema == SCHEMA


def test_the_description_and_optional_keys_are_kept(tmp_path):
    schema = {
        "photo": {"type": "bytes", "media": "image"},
        "label": {"type": "uint8", "classes": ["猫", "dog"], "source_type": "category"},
    }
    with pr.FileWriter(tmp_path / "t") as writer:
        writer.add_schema(schema, "pets, 猫")
    reader = pr.open(tmp_path / "t")
    reader.schema["label"]["classes"].clear()
    assert (reader.schema, list(reader.schema), reader.description) == (
        schema,
        ["photo", "label"],
        "pets, 猫",
    )


def test_nothing_is_written_without_a_schema(tmp_path):
    writer = pr.FileWriter(tmp_path / "t")
    for call in (lambda: writer.write_raw_data([]), lambda: writer.add_index(["x"]), writer.commit):
        with pytest.raises(pr.SchemaError, match="call add_schema first"):
            call()
    writer.abort()
    assert files(tmp_path) == []


def test_an_append_may_repeat_the_schema_but_not_change_it(tmp_path):
    with pr.FileWriter.open_for_append(create(tmp_path / "t", make_rows(0, 1))) as writer:
        with pytest.raises(pr.SchemaError, match="already has a schema"):
            writer.add_schema({**SCHEMA, "id": INT})
        writer.add_schema(dict(reversed(SCHEMA.items())))
        writer.write_raw_data(make_rows(1, 2))
    assert list(pr.open(tmp_path / "t")) == make_rows(0, 2)


def test_only_scalar_fields_of_the_schema_are_indexed(tmp_path):
    with new_writer(tmp_path / "t") as writer:
        with pytest.raises(pr.SchemaError, match='no field "nam"; did you mean "name"'):
            writer.add_index(["id", "nam"])
        with pytest.raises(pr.SchemaError, match='field "data": bytes and arrays cannot be indexed'):
            writer.add_index(["id", "data"])
        with pytest.raises(TypeError, match="a list of names"):
            writer.add_index("id")
        writer.add_index(["name", "name"])
    assert pr.open(tmp_path / "t").index_fields == ["name"]


@pytest.mark.parametrize(
    ("error", "built_in"),
    [
        (pr.SchemaError, ValueError),
        (pr.RowError, ValueError),
        (pr.CorruptionError, OSError),
        (pr.StaleError, OSError),
        (pr.LockedError, OSError),
    ],
)
def test_errors_can_be_caught_by_either_base(error, built_in):
    assert issubclass(error, pr.PageRecordError)
    assert issubclass(error, built_in)
