// How scalar values appear in SQL, in queries and in index files alike.
//
//   bool, integers   INTEGER; but a uint64 of 2^63 or more, which SQLite has no integer for, is a BLOB of
//                    20 decimal digits: it compares exactly, and sorts after every number
//   floats           REAL, widened exactly; NaN is NULL
//   date             TEXT, 2024-02-29
//   timestamp        TEXT, 2024-02-29 13:05:00.000000
//   string, json     TEXT
#pragma once

#include <optional>
#include <string>

#include "format/key.h"
#include "index/sqlite.h"
#include "store/row_group.h"

namespace pagerecord {

// The field's name and type, as in CREATE TABLE.
std::string ColumnDeclaration(const Field& field);

SqlValue SqlValueOf(Type type, const Key& key);
SqlValue SqlValueOfNumber(Type type, uint64_t key);

// A scalar field's value in one row of a group.
SqlValue SqlValueAt(const RowGroup& group, const Field& type, size_t field, uint32_t row);

// The same from a gathered column.
SqlValue SqlValueAt(const Column& column, const Field& type, size_t row);

// A key such that each value which SQL finds at least `value` (or with `upper`, at most) has a key at
// least (or at most) this one. Empty if `value` is of a kind that SQL would convert before comparing.
std::optional<Key> BoundingKey(Type type, const SqlValue& value, bool upper);

}  // namespace pagerecord
