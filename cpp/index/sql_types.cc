#include "index/sql_types.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <cinttypes>
#include <cstdio>

namespace pagerecord {
namespace {

namespace chrono = std::chrono;

constexpr int64_t kDayMicroseconds = 86'400'000'000;

std::string FormatTime(Type type, int64_t value) {
  int64_t day = value;
  int64_t within = 0;
  if (type == Type::kTimestamp) {
    within = (value % kDayMicroseconds + kDayMicroseconds) % kDayMicroseconds;
    day = value / kDayMicroseconds - (value % kDayMicroseconds < 0 ? 1 : 0);
  }
  // Writers keep to the years 1 to 9999. The clamp keeps other values from overflowing the calendar.
  const chrono::year_month_day date{
      chrono::sys_days{chrono::days{std::clamp<int64_t>(day, -1'000'000, 4'000'000)}}};
  const auto second = static_cast<int>(within / 1'000'000);
  std::array<char, 64> text{};
  std::snprintf(text.data(), text.size(), "%04d-%02u-%02u %02d:%02d:%02d.%06d", static_cast<int>(date.year()),
                static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()), second / 3600,
                second / 60 % 60, second % 60, static_cast<int>(within % 1'000'000));
  return type == Type::kDate ? std::string(text.data(), 10) : std::string(text.data());
}

// Only for text exactly as FormatTime gives it.
std::optional<int64_t> ParseTime(Type type, const std::string& text) {
  if (text.size() != (type == Type::kDate ? 10 : 26)) return std::nullopt;
  const auto number = [&](size_t at, size_t digits) {
    unsigned value = 0;
    std::from_chars(&text[at], &text[at + digits], value);
    return value;
  };
  const chrono::year_month_day date{chrono::year(static_cast<int>(number(0, 4))), chrono::month(number(5, 2)),
                                    chrono::day(number(8, 2))};
  if (!date.ok()) return std::nullopt;
  int64_t value = chrono::sys_days(date).time_since_epoch().count();
  if (type == Type::kTimestamp) {
    const int64_t second = number(11, 2) * 3600 + number(14, 2) * 60 + number(17, 2);
    value = value * kDayMicroseconds + second * 1'000'000 + number(20, 6);
  }
  return FormatTime(type, value) == text ? std::optional(value) : std::nullopt;
}

Blob FormatLargeUnsigned(uint64_t value) {
  const std::string digits = std::to_string(value);
  return {std::string(20 - digits.size(), '0') + digits};
}

std::optional<uint64_t> ParseLargeUnsigned(const Blob& blob) {
  uint64_t value = 0;
  std::from_chars(blob.bytes.data(), blob.bytes.data() + blob.bytes.size(), value);
  return value >= kSignBit && FormatLargeUnsigned(value).bytes == blob.bytes ? std::optional(value)
                                                                             : std::nullopt;
}

std::optional<int64_t> BoundingInteger(const SqlValue& value, bool upper) {
  if (const auto* integer = std::get_if<int64_t>(&value)) return *integer;
  const auto* real = std::get_if<double>(&value);
  if (real == nullptr) return std::nullopt;
  if (*real >= 0x1p63) return INT64_MAX;
  if (*real <= -0x1p63) return INT64_MIN;
  return static_cast<int64_t>(upper ? std::floor(*real) : std::ceil(*real));
}

std::optional<uint64_t> BoundingNumber(Type type, const SqlValue& value, bool upper) {
  if (IsFloat(type)) {
    if (const auto* real = std::get_if<double>(&value)) return KeyOfFloat(*real);
    if (const auto* integer = std::get_if<int64_t>(&value)) return KeyOfFloat(static_cast<double>(*integer));
    return std::nullopt;
  }
  if (const auto* blob = std::get_if<Blob>(&value)) {
    return type == Type::kUInt64 ? ParseLargeUnsigned(*blob) : std::nullopt;
  }
  std::optional<int64_t> integer;
  if (type != Type::kDate && type != Type::kTimestamp) {
    integer = BoundingInteger(value, upper);
  } else if (const auto* text = std::get_if<std::string>(&value)) {
    integer = ParseTime(type, *text);
  }
  if (!integer) return std::nullopt;
  return type == Type::kUInt64 ? static_cast<uint64_t>(std::max<int64_t>(*integer, 0))
                               : KeyOfInteger(*integer);
}

}  // namespace

std::string ColumnDeclaration(const Field& field) {
  const char* type = "INTEGER";
  if (field.type() == Type::kBool) type = "BOOLEAN";
  if (IsFloat(field.type())) type = "REAL";
  // SQLite takes any type with TEXT in its name for text.
  if (field.type() == Type::kDate) type = "DATE_TEXT";
  if (field.type() == Type::kTimestamp) type = "TIMESTAMP_TEXT";
  if (field.type() == Type::kString) type = "TEXT";
  if (field.type() == Type::kJson) type = "JSON_TEXT";
  return QuoteName(field.name()) + " " + type;
}

SqlValue SqlValueOfNumber(Type type, uint64_t key) {
  if (IsFloat(type)) return key == kNanKey ? SqlValue() : SqlValue(FloatOfKey(key));
  if (type == Type::kDate || type == Type::kTimestamp) return FormatTime(type, IntegerOfKey(key));
  if (type != Type::kUInt64) return IntegerOfKey(key);
  return key < kSignBit ? SqlValue(static_cast<int64_t>(key)) : SqlValue(FormatLargeUnsigned(key));
}

SqlValue SqlValueOf(Type type, const Key& key) {
  return type == Type::kString || type == Type::kJson ? SqlValue(key.text)
                                                      : SqlValueOfNumber(type, key.number);
}

SqlValue SqlValueAt(const RowGroup& group, const Field& type, size_t field, uint32_t row) {
  const RowGroup::Place place = group.Find(field, row);
  if (place.IsNull()) return {};
  if (type.layout() == Layout::kText) return std::string(group.Text(field, place));
  return SqlValueOfNumber(type.type(), place.Key(type.type()));
}

SqlValue SqlValueAt(const Column& column, const Field& type, size_t row) {
  if (type.nullable() && column.is_null.data()[row] != 0) return {};
  if (type.layout() == Layout::kText) return std::string(AsText(column.ValueOf(row)));
  return SqlValueOfNumber(type.type(), KeyAt(type.type(), column.values.data() + row * type.width()));
}

std::optional<Key> BoundingKey(Type type, const SqlValue& value, bool upper) {
  if (type == Type::kString || type == Type::kJson) {
    const auto* text = std::get_if<std::string>(&value);
    return text != nullptr ? std::optional(Key{0, *text}) : std::nullopt;
  }
  const auto number = BoundingNumber(type, value, upper);
  return number ? std::optional(Key{*number, {}}) : std::nullopt;
}

}  // namespace pagerecord
