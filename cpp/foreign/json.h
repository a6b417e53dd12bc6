// As much JSON as the headers of other formats need. It builds no tree, so memory does not follow the text.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace pagerecord {

// Each call takes one value. What does not parse, or is of another type, is a kCorruption error.
class JsonReader {
 public:
  // Errors start with `context`. Both must outlive the reader.
  JsonReader(std::string_view text, std::string_view context) : text_(text), context_(context) {}

  // The function takes each member's or item's value. `null` counts as empty.
  void Object(const std::function<void(const std::string& key)>& member);
  void Array(const std::function<void()>& item);

  std::string String();
  int64_t Integer();
  void Skip();
  void RequireEnd();

 private:
  void Sequence(char open, char close, const std::function<void()>& item);
  char Peek();
  bool Take(std::string_view word);
  uint32_t CodeUnit();
  void Require(bool holds, const char* expected) const;

  std::string_view text_;
  std::string_view context_;
  size_t at_ = 0;
  int depth_ = 0;
};

// UTF-8 as a JSON string.
std::string QuoteJson(std::string_view text);

}  // namespace pagerecord
