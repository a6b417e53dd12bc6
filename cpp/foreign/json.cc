#include "foreign/json.h"

#include <algorithm>
#include <charconv>

#include "base/error.h"
#include "base/id.h"
#include "base/utf8.h"

namespace pagerecord {
namespace {

constexpr int kMaxDepth = 32;

void AppendUtf8(uint32_t point, std::string& to) {
  const int more = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
  to += static_cast<char>((more == 0 ? 0 : 0xFF80U >> more) | point >> (6 * more));
  for (int i = more - 1; i >= 0; --i) to += static_cast<char>(0x80 | (point >> (6 * i) & 0x3F));
}

}  // namespace

void JsonReader::Require(bool holds, const char* expected) const {
  if (!holds)
    Fail(ErrorKind::kCorruption, context_, ": expected ", expected, " at byte ", at_, " of its JSON");
}

char JsonReader::Peek() {
  at_ = std::min(text_.find_first_not_of(" \t\r\n", at_), text_.size());
  return at_ < text_.size() ? text_[at_] : '\0';
}

bool JsonReader::Take(std::string_view word) {
  Peek();
  const bool there = text_.substr(at_).starts_with(word);
  if (there) at_ += word.size();
  return there;
}

void JsonReader::Sequence(char open, char close, const std::function<void()>& item) {
  if (Take("null")) return;
  Require(Take({&open, 1}), open == '{' ? "an object" : "a list");
  Require(++depth_ <= kMaxDepth, "less nesting");
  for (bool first = true; !Take({&close, 1}); first = false) {
    Require(first || Take(","), "a comma");
    item();
  }
  --depth_;
}

void JsonReader::Object(const std::function<void(const std::string& key)>& member) {
  Sequence('{', '}', [&] {
    const std::string key = String();
    Require(Take(":"), "a colon");
    member(key);
  });
}

void JsonReader::Array(const std::function<void()>& item) { Sequence('[', ']', item); }

uint32_t JsonReader::CodeUnit() {
  Require(text_.size() - at_ >= 4, "four digits");
  uint32_t unit = 0;
  const char* start = text_.data() + at_;
  Require(std::from_chars(start, start + 4, unit, 16).ptr == start + 4, "four digits");
  at_ += 4;
  return unit;
}

std::string JsonReader::String() {
  constexpr std::string_view kEscapes = "\"\\/bfnrt";
  constexpr std::string_view kEscaped = "\"\\/\b\f\n\r\t";
  Require(Take("\""), "text");
  for (std::string text;;) {
    const size_t stop = text_.find_first_of("\"\\", at_);
    Require(stop != std::string_view::npos, "a closing quote");
    const std::string_view plain = text_.substr(at_, stop - at_);
    Require(std::ranges::all_of(AsBytes(plain), [](uint8_t byte) { return byte >= 0x20; }) &&
                IsUtf8(AsBytes(plain)),
            "UTF-8 without control characters");
    text += plain;
    at_ = stop + 1;
    if (text_[stop] == '"') return text;
    Require(at_ < text_.size(), "an escape");
    if (const char letter = text_[at_++]; letter != 'u') {
      Require(kEscapes.find(letter) != std::string_view::npos, "an escape");
      text += kEscaped[kEscapes.find(letter)];
      continue;
    }
    uint32_t point = CodeUnit();
    if (point >> 10 == 0xD800 >> 10 && text_.substr(at_).starts_with("\\u")) {
      at_ += 2;
      point = 0x10000 + ((point & 0x3FF) << 10 | (CodeUnit() & 0x3FF));
    }
    AppendUtf8(point, text);
  }
}

int64_t JsonReader::Integer() {
  Peek();
  int64_t number = 0;
  const auto [end, error] = std::from_chars(text_.data() + at_, text_.data() + text_.size(), number);
  Require(error == std::errc(), "a whole number");
  at_ = static_cast<size_t>(end - text_.data());
  return number;
}

void JsonReader::Skip() {
  const char first = Peek();
  if (first == '{') return Object([&](const std::string&) { Skip(); });
  if (first == '[') return Array([&] { Skip(); });
  if (first == '"') {
    String();
  } else if (!Take("null") && !Take("true") && !Take("false")) {
    const size_t end = std::min(text_.find_first_not_of("0123456789+-.eE", at_), text_.size());
    Require(end > at_, "a value");
    at_ = end;
  }
}

void JsonReader::RequireEnd() {
  Peek();
  Require(at_ == text_.size(), "the end");
}

std::string QuoteJson(std::string_view text) {
  std::string quoted = "\"";
  for (const uint8_t byte : AsBytes(text)) {
    if (byte < 0x20) {
      quoted += "\\u00" + ToHex({&byte, 1});
      continue;
    }
    if (byte == '"' || byte == '\\') quoted += '\\';
    quoted += static_cast<char>(byte);
  }
  return quoted + '"';
}

}  // namespace pagerecord
