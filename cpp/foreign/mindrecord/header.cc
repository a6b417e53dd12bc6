#include "foreign/mindrecord/header.h"

#include <algorithm>
#include <array>
#include <map>

#include "foreign/json.h"
#include "store/names.h"

namespace pagerecord::mindrecord {
namespace {

constexpr std::array kTypes{Type::kInt32,   Type::kInt64,  Type::kFloat32,
                            Type::kFloat64, Type::kString, Type::kBytes};
constexpr int64_t kLargest = INT32_MAX;

class HeaderParser {
 public:
  HeaderParser(std::string_view json, const std::string& path)
      : context_(path + ": invalid MindRecord header"), in_(json, context_) {}

  Header Parse() {
    header_.set.header_size = header_.set.definition.page_size = 0;
    int64_t shard = -1;
    in_.Object([&](const std::string& key) {
      if (key == "version") {
        version_ = in_.String();
      } else if (key == "header_size") {
        header_.set.header_size = Number();
      } else if (key == "page_size") {
        header_.set.definition.page_size = Number();
      } else if (key == "compression_size") {
        header_.set.compression_size = in_.Integer();
      } else if (key == "schema") {
        in_.Array([&] { ParseSchema(); });
      } else if (key == "index_fields") {
        in_.Array([&] { in_.Object([&](const std::string& part) { ParseIndexPart(part); }); });
      } else if (key == "shard_addresses") {
        in_.Array([&] { ParseShardName(); });
      } else if (key == "shard_id") {
        shard = Number();
      } else if (key == "page") {
        in_.Array([&] { ParsePage(); });
      } else {
        in_.Skip();
      }
    });
    in_.RequireEnd();
    Require(version_ == "3.0" || version_ == "2.0", "unknown version \"", version_.substr(0, 20), "\"");
    Require(header_.set.header_size > 0 && header_.set.definition.page_size > 0, "its sizes are missing");
    Require(shard >= 0 && std::cmp_less(shard, header_.set.shard_names.size()),
            "its shard is not among those that it lists");
    header_.set.packed = version_ == "3.0";
    header_.shard = static_cast<uint32_t>(shard);
    FinishDefinition();
    FinishPages();
    return std::move(header_);
  }

 private:
  template <typename... Parts>
  void Require(bool holds, const Parts&... fault) const {
    if (!holds) Fail(ErrorKind::kCorruption, context_, ": ", fault...);
  }

  uint32_t Number() {
    const int64_t number = in_.Integer();
    Require(number >= 0 && number <= kLargest, "the number ", number, " is out of range");
    return static_cast<uint32_t>(number);
  }

  void ParseShardName() {
    const std::string name = in_.String();
    Require(header_.set.shard_names.size() < kMaxShards, "it lists more than ", kMaxShards, " shards");
    header_.set.shard_names.push_back(name.substr(name.rfind('/') + 1));
    Require(!header_.set.shard_names.back().empty() && name.find('\0') == std::string::npos,
            "a shard has no valid name");
  }

  void ParseIndexPart(const std::string& part) {
    if (part != "index_field") return in_.Skip();
    Require(index_names_.size() < kMaxFields, "it has too many index fields");
    index_names_.push_back(in_.String());
  }

  void ParseSchema() {
    Require(header_.set.definition.schema.empty(), "it has several schemas");
    in_.Object([&](const std::string& key) {
      if (key == "desc") {
        header_.set.definition.description = in_.String();
      } else if (key == "blob_fields") {
        in_.Array([&] {
          Require(blob_names_.size() < kMaxFields, "it has too many fields");
          blob_names_.push_back(in_.String());
        });
      } else if (key == "schema") {
        in_.Object([&](const std::string& name) { ParseField(name); });
      } else {
        in_.Skip();
      }
    });
  }

  void ParseField(const std::string& name) {
    Schema& schema = header_.set.definition.schema;
    Require(schema.size() < kMaxFields, "it has more than ", kMaxFields, " fields");
    std::string type_name;
    std::vector<int64_t> shape;
    in_.Object([&](const std::string& key) {
      if (key == "type") {
        type_name = in_.String();
      } else if (key == "shape") {
        in_.Array([&] {
          Require(shape.size() < kMaxDimensions, "a shape has more than ", kMaxDimensions, " dimensions");
          shape.push_back(in_.Integer());
        });
        if (shape.empty()) header_.set.shapeless.insert(name);
        if (shape.empty()) shape.push_back(1);
      } else {
        in_.Skip();
      }
    });
    const auto* type = std::ranges::find_if(kTypes, [&](Type one) { return type_name == TypeName(one); });
    Require(type != kTypes.end(), "a field has the unknown type \"", type_name.substr(0, 20), "\"");
    try {
      CheckField(schema.emplace_back(name, *type, std::move(shape)));
    } catch (const Error& error) {
      Require(false, error.what());
    }
  }

  void ParsePage() {
    std::string type;
    int64_t id = -1;
    uint32_t used = 0;
    uint32_t group = 0;
    int64_t first_row = 0;
    int64_t end_row = 0;
    std::vector<std::pair<uint32_t, uint32_t>> listed;  // offset and id
    in_.Object([&](const std::string& key) {
      if (key == "page_id") {
        id = in_.Integer();
      } else if (key == "page_type") {
        type = in_.String();
      } else if (key == "page_size") {
        used = Number();
      } else if (key == "page_type_id") {
        group = Number();
      } else if (key == "start_row_id") {
        first_row = in_.Integer();
      } else if (key == "end_row_id") {
        end_row = in_.Integer();
      } else if (key == "row_group_ids") {
        in_.Array([&] { listed.push_back(ParseListedGroup()); });
      } else {
        in_.Skip();
      }
    });
    PageList& pages = header_.pages;
    const uint32_t page = pages.page_count++;
    Require(std::cmp_equal(id, page), "page ", page, " has another page's id");
    most_used_ = std::max(most_used_, used);
    if (type == "BLOB_DATA") {
      Require(group == pages.groups.size() && std::cmp_equal(first_row, pages.rows()), "page ", page,
              " does not follow the blob page before it");
      Require(end_row >= first_row && end_row - first_row <= used / kPrefixSize &&
                  (end_row > first_row || used == 0),
              "the rows of page ", page, " do not fit its size");
      pages.groups.push_back({pages.rows(), static_cast<uint32_t>(end_row - first_row), {page, 0, used}, {}});
      return;
    }
    Require(type == "RAW_DATA", "page ", page, " is of an unknown type");
    std::ranges::sort(listed);
    for (size_t i = 0; i < listed.size(); ++i) {
      const auto [offset, listed_id] = listed[i];
      const uint32_t end = i + 1 < listed.size() ? listed[i + 1].first : used;
      Require(offset <= end && raw_.emplace(listed_id, Stretch{page, offset, end - offset}).second, "page ",
              page, " lists a row group twice, or outside itself");
    }
  }

  std::pair<uint32_t, uint32_t> ParseListedGroup() {
    std::pair<int64_t, int64_t> found{-1, -1};
    in_.Object([&](const std::string& key) {
      if (key != "offset" && key != "id") return in_.Skip();
      (key == "offset" ? found.first : found.second) = Number();
    });
    Require(found.first >= 0 && found.second >= 0, "a row group lacks its id or its offset");
    return {static_cast<uint32_t>(found.first), static_cast<uint32_t>(found.second)};
  }

  void FinishDefinition() {
    Definition& definition = header_.set.definition;
    Schema& schema = definition.schema;
    std::ranges::sort(schema, {}, &Field::name);
    Require(!schema.empty() && std::ranges::adjacent_find(schema, {}, &Field::name) == schema.end(),
            "it has no field, or one field twice");
    std::vector<std::string> blobs;
    for (const Field& field : schema) {
      if (field.layout() == Layout::kBlock) blobs.push_back(field.name());
    }
    Require(blobs == blob_names_, "its blob fields are not those of its schema");
    for (const std::string& name : index_names_) {
      const auto field = std::ranges::lower_bound(schema, name, {}, &Field::name);
      Require(field != schema.end() && field->name() == name && field->layout() != Layout::kBlock,
              "an index field is not a scalar field");
      definition.index_fields.push_back(static_cast<uint32_t>(field - schema.begin()));
    }
  }

  void FinishPages() {
    Require(most_used_ <= header_.set.definition.page_size, "a page is larger than the page size");
    std::vector<GroupPages>& groups = header_.pages.groups;
    for (uint32_t id = 0; id < groups.size(); ++id) {
      if (const auto found = raw_.extract(id)) groups[id].raw = found.mapped();
      Require(groups[id].rows <= groups[id].raw.size / kPrefixSize, "row group ", id,
              " lacks its raw records");
    }
    Require(std::ranges::all_of(raw_, [](const auto& left) { return left.second.size == 0; }),
            "a row group lacks its blob page");
  }

  std::string context_;
  JsonReader in_;
  Header header_;
  std::string version_;
  std::vector<std::string> blob_names_;
  std::vector<std::string> index_names_;
  std::map<uint32_t, Stretch> raw_;  // by group
  uint32_t most_used_ = 0;
};

// A JSON list under construction.
class List {
 public:
  void Add(const std::string& item) { text_ += (text_.empty() ? "" : ",") + item; }
  const std::string& items() const { return text_; }
  std::string text() const { return "[" + text_ + "]"; }
  std::string TextOrNull() const { return text_.empty() ? "null" : text(); }

 private:
  std::string text_;
};

std::string EncodeSchema(const SetHeader& set) {
  const Definition& definition = set.definition;
  List blobs;
  List fields;
  for (const Field& field : definition.schema) {
    if (field.layout() == Layout::kBlock) blobs.Add(QuoteJson(field.name()));
    List shape;
    for (const int64_t size : field.shape()) {
      if (!set.shapeless.contains(field.name())) shape.Add(std::to_string(size));
    }
    fields.Add(Concat(QuoteJson(field.name()), ":{",
                      field.is_array() ? "\"shape\":" + shape.text() + "," : "", R"("type":")",
                      TypeName(field.type()), "\"}"));
  }
  return Concat(R"([{"blob_fields":)", blobs.text(), R"(,"desc":)", QuoteJson(definition.description),
                R"(,"schema":{)", fields.items(), "}}]");
}

std::string EncodePages(uint32_t shard, const PageList& list) {
  struct Page {
    const GroupPages* blob = nullptr;
    uint32_t used = 0;
    List groups;
  };
  const auto listed = [](size_t id, uint32_t offset) {
    return Concat(R"({"id":)", id, R"(,"offset":)", offset, "}");
  };
  std::vector<Page> pages(list.page_count);
  for (size_t id = 0; id < list.groups.size(); ++id) {
    const GroupPages& group = list.groups[id];
    pages[group.blob.page] = {&group, group.blob.size, {}};
    pages[group.blob.page].groups.Add(listed(0, 0));
    if (group.rows == 0) continue;
    pages[group.raw.page].used = std::max(pages[group.raw.page].used, group.raw.end());
    pages[group.raw.page].groups.Add(listed(id, group.raw.offset));
  }
  List all;
  ptrdiff_t raw_pages = 0;
  for (size_t id = 0; id < pages.size(); ++id) {
    const GroupPages* blob = pages[id].blob;
    const uint64_t first_row = blob != nullptr ? blob->first_row : 0;
    all.Add(Concat(R"({"end_row_id":)", blob != nullptr ? first_row + blob->rows : 0, R"(,"page_id":)", id,
                   R"(,"page_size":)", pages[id].used, R"(,"page_type":")",
                   blob != nullptr ? "BLOB_DATA" : "RAW_DATA", R"(","page_type_id":)",
                   blob != nullptr ? blob - list.groups.data() : raw_pages++, R"(,"row_group_ids":)",
                   pages[id].groups.text(), R"(,"shard_id":)", shard, R"(,"start_row_id":)", first_row, "}"));
  }
  return all.TextOrNull();
}

}  // namespace

uint64_t PageList::End(const SetHeader& set) const {
  uint64_t end = 0;
  for (const GroupPages& group : groups) {
    if (group.rows == 0) continue;
    for (const Stretch& part : {group.blob, group.raw})
      end = std::max(end, set.PageOffset(part.page) + part.end());
  }
  return end;
}

std::string ReadHeaderBytes(File& file) {
  const Buffer start = ReadStart(file, kPrefixSize + 1);
  if (start.size() <= kPrefixSize) return "";
  const auto length = Load<uint64_t>(start.data());
  if (length == 0 || length > 2 * kMaxHeaderSize ||
      std::string_view("{ \t\r\n").find(AsText(start.bytes()).back()) == std::string_view::npos) {
    return "";
  }
  return std::string(AsText(ReadStart(file, std::min(kPrefixSize + length, file.Size())).bytes()));
}

Header DecodeHeader(std::string_view bytes, const std::string& path) {
  Header header = HeaderParser(bytes.substr(std::min<size_t>(kPrefixSize, bytes.size())), path).Parse();
  if (bytes.size() > header.set.header_size) {
    Fail(ErrorKind::kCorruption, path, ": invalid MindRecord header: it is larger than its own header_size");
  }
  return header;
}

// The order of keys differs from MindSpore's, so a header that it has rewritten never equals one of ours.
std::string EncodeHeader(const SetHeader& set, uint32_t shard, const PageList& pages) {
  List index;
  for (const uint32_t field : set.definition.index_fields) {
    index.Add(R"({"index_field":)" + QuoteJson(set.definition.schema[field].name()) + R"(,"schema_id":0})");
  }
  List names;
  for (const std::string& name : set.shard_names) names.Add(QuoteJson(name));
  std::string bytes =
      Concat(std::string(kPrefixSize, '\0'), R"({"compression_size":)", set.compression_size,
             R"(,"header_size":)", set.header_size, R"(,"index_fields":)", index.TextOrNull(), R"(,"page":)",
             EncodePages(shard, pages), R"(,"page_size":)", set.definition.page_size, R"(,"schema":)",
             EncodeSchema(set), R"(,"shard_addresses":)", names.text(), R"(,"shard_id":)", shard,
             R"(,"statistics":null,"version":")", set.packed ? "3.0" : "2.0", "\"}");
  Store<uint64_t>(reinterpret_cast<uint8_t*>(bytes.data()), bytes.size() - kPrefixSize);
  return bytes;
}

void CheckField(const Field& field) {
  const auto require = [&](bool holds, const auto&... fault) {
    if (!holds) Fail(ErrorKind::kSchema, "field \"", field.name(), "\": MindRecord ", fault...);
  };
  constexpr std::string_view kLetters = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ_abcdefghijklmnopqrstuvwxyz";
  require(!field.name().empty() && field.name().find_first_not_of(kLetters) == std::string::npos,
          "takes only ASCII letters, digits and _ in a name");
  require(std::ranges::count(kTypes, field.type()) != 0, "has no type ", TypeName(field.type()),
          "; it has int32, int64, float32, float64, string and bytes");
  require(!field.nullable(), "has no nulls");
  require(field.free_dimensions() <= 1, "takes at most one -1 in a shape");
  require(field.attributes() == "{}", "keeps only the type and the shape of a field");
}

Schema Widened(const Schema& schema, bool integers) {
  Schema wide = schema;
  for (Field& field : wide) {
    if (field.is_array()) continue;
    if (field.type() == Type::kFloat32) field = Field(field.name(), Type::kFloat64);
    if (field.type() == Type::kInt32 && integers) field = Field(field.name(), Type::kInt64);
  }
  return wide;
}

}  // namespace pagerecord::mindrecord
