// The writer, joined with the indexes that follow each commit.
#include "store/writer.h"

#include "bindings/common.h"
#include "bindings/values.h"
#include "foreign/any_format.h"
#include "foreign/mindrecord/claims.h"
#include "foreign/mindrecord/database.h"
#include "foreign/mindrecord/record_writer.h"
#include "index/index_builder.h"

namespace pagerecord {
namespace {

using FieldParts = std::tuple<std::string, std::string, std::vector<int64_t>, bool, std::string>;

Field MakeField(const FieldParts& parts) {
  const auto& [name, type_name, shape, nullable, attributes] = parts;
  for (size_t i = 0; i < kTypeCount; ++i) {
    if (const auto type = static_cast<Type>(i); type_name == TypeName(type))
      return {name, type, shape, nullable, attributes};
  }
  Fail(ErrorKind::kSchema, "field \"", name, "\": unknown type ", type_name);
}

// One field's values for write_columns: a list, or an array with the rows on axis 0 and a vector of nulls.
class ColumnSource {
 public:
  ColumnSource(const Field& field, py::object values, py::object is_null, size_t rows)
      : values_(std::move(values)), is_null_(std::move(is_null)) {
    if (PyList_CheckExact(values_.ptr())) return;
    static const auto* const kMask = new Field("", Type::kBool);
    const auto suits = [&](const Field& type, py::handle array) {
      return PyArray_Check(array.ptr()) && ArraySuits(type, AsArray(array), 1) && py::len(array) == rows;
    };
    if (!suits(field, values_) || (!is_null_.is_none() && !(field.nullable() && suits(*kMask, is_null_)))) {
      throw py::type_error("a converted column does not suit field " + field.name());
    }
    const npy_intp* shape = PyArray_DIMS(AsArray(values_));
    shape_.assign(shape + 1, shape + 1 + field.shape().size());
    size_ = rows == 0 ? 0 : static_cast<size_t>(PyArray_NBYTES(AsArray(values_))) / rows;
  }

  // Adds a row's value if it comes from an array. Else returns it.
  py::object AddOrGet(GroupBuilder& builder, size_t field, size_t row) const {
    if (PyList_CheckExact(values_.ptr())) return py::reinterpret_borrow<py::list>(values_)[row];
    if (!is_null_.is_none() && Data(is_null_)[row] != 0) {
      builder.AddNull(field);
    } else {
      builder.Add(field, {Data(values_) + row * size_, size_}, shape_);
    }
    return {};
  }

 private:
  static const uint8_t* Data(py::handle array) {
    return static_cast<const uint8_t*>(PyArray_DATA(AsArray(array)));
  }

  py::object values_;
  py::object is_null_;
  std::vector<int64_t> shape_;
  size_t size_ = 0;
};

// Python lets one call in at a time, and none from within another.
class WriterHandle {
 public:
  // `replaced` are the MindRecord files that the first commit takes the place of.
  explicit WriterHandle(std::unique_ptr<SetWriter> writer, std::set<std::string> replaced = {})
      : writer_(std::move(writer)), replaced_(std::move(replaced)) {}
  WriterHandle(const WriterHandle&) = delete;
  WriterHandle& operator=(const WriterHandle&) = delete;
  ~WriterHandle() { Close(); }

  void Close() {
    // What a child of fork() inherits is its parent's.
    if (writer_ && !writer_->in_own_process())
      std::ignore = writer_.release();  // NOLINT(bugprone-unused-return-value)
    writer_.reset();
  }

  SetWriter& writer() {
    if (!writer_ || !writer_->in_own_process()) Fail(ErrorKind::kUsage, "the writer is closed");
    return *writer_;
  }

  // Null for a writer of our own format.
  mindrecord::RecordWriter* foreign() { return dynamic_cast<mindrecord::RecordWriter*>(&writer()); }

  void Define(const std::vector<FieldParts>& fields, std::string description,
              std::vector<uint32_t> index_fields, uint32_t page_size) {
    Definition definition{{}, std::move(description), std::move(index_fields), page_size};
    for (const FieldParts& parts : fields) definition.schema.push_back(MakeField(parts));
    writer().Define(definition);
  }

  // `as_dict(row, number)` returns a dict with exactly the keys, or raises. `convert(field, value, number)`
  // returns what AddConverted takes, or raises.
  uint64_t WriteRows(const py::iterator& rows, const std::vector<py::str>& keys, const py::function& as_dict,
                     const py::function& convert) {
    std::vector<py::object> values(keys.size());
    const auto take = [&](PyObject* row) {
      if (!PyDict_CheckExact(row) || std::cmp_not_equal(PyDict_GET_SIZE(row), keys.size())) return false;
      // Keys that are the schema's own objects, in its order, need no look-up.
      size_t i = 0;
      PyObject* key = nullptr;
      PyObject* value = nullptr;
      for (Py_ssize_t at = 0;
           i < keys.size() && PyDict_Next(row, &at, &key, &value) != 0 && key == keys[i].ptr(); ++i) {
        values[i] = py::reinterpret_borrow<py::object>(value);
      }
      for (; i < keys.size(); ++i) {
        values[i] = py::reinterpret_borrow<py::object>(PyDict_GetItem(row, keys[i].ptr()));
        if (!values[i]) return false;
      }
      return true;
    };
    uint64_t number = 0;
    for (; PyObject* next = PyIter_Next(rows.ptr()); ++number) {
      const py::object row = Own(next);
      if (!take(row.ptr()) && !take(as_dict(row, number).ptr()))
        throw py::type_error("a row lacks its fields");
      GroupBuilder& builder = writer().builder();
      for (size_t field = 0; field < builder.schema().size(); ++field)
        Add(builder, field, values.at(field), convert, number);
      EndRow(number);
    }
    if (PyErr_Occurred() != nullptr) throw py::error_already_set();
    return number;
  }

  // `first` is the number of the first row, for `convert`.
  void WriteColumns(const std::vector<std::pair<py::object, py::object>>& columns, size_t rows,
                    uint64_t first, const py::function& convert) {
    const Schema& schema = writer().builder().schema();
    std::vector<ColumnSource> sources;
    sources.reserve(schema.size());
    for (size_t i = 0; i < schema.size(); ++i)
      sources.emplace_back(schema[i], columns.at(i).first, columns[i].second, rows);
    for (size_t row = 0; row < rows; ++row) {
      GroupBuilder& builder = writer().builder();
      for (size_t field = 0; field < sources.size(); ++field) {
        if (const py::object value = sources[field].AddOrGet(builder, field, row))
          Add(builder, field, value, convert, first + row);
      }
      EndRow(first + row);
    }
  }

  std::vector<uint32_t> Commit() {
    SetWriter& open = writer();
    const WithoutGil unlocked;
    std::vector<uint32_t> changed = open.Commit();
    RemoveReplaced(LocalFileSystem(), std::exchange(replaced_, {}));
    return changed;
  }

  // A line for each index that could not be written.
  py::list FollowCommit(const std::vector<uint32_t>& changed) {
    const auto* ours = dynamic_cast<const Writer*>(&writer());
    std::vector<std::string> failures;
    try {
      const WithoutGil unlocked;
      if (ours != nullptr) failures = UpdateIndexes(*ours->OpenSnapshot(), changed, SignalInterrupt());
    } catch (const Error& error) {
      failures.emplace_back(error.what());
    }
    return MessageList(failures);
  }

  void Reindex() {
    SetWriter& open = writer();
    mindrecord::RecordWriter* other = foreign();
    const WithoutGil unlocked;
    if (other == nullptr)
      return RebuildIndexes(*dynamic_cast<Writer&>(open).OpenSnapshot(), SignalInterrupt());
    other->DistrustDatabases();
    other->Commit();
  }

 private:
  static void Add(GroupBuilder& builder, size_t field, const py::object& value, const py::function& convert,
                  uint64_t number) {
    if (!TryAddValue(builder, field, value.ptr()))
      AddConverted(builder, field, convert(field, value, number).ptr());
  }

  void EndRow(uint64_t number) {
    try {
      if (!writer_->EndRow()) return;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kRow) throw;
      Fail(ErrorKind::kRow, "row ", number, ": ", error.what());
    }
    {
      const WithoutGil unlocked;
      writer_->Flush();
    }
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
  }

  std::unique_ptr<SetWriter> writer_;
  std::set<std::string> replaced_;
};

// (fields, description, index fields, page size)
py::tuple DescribeDefinition(WriterHandle& handle) {
  const Definition& definition = handle.writer().definition();
  return py::make_tuple(DescribeFields(definition.schema), MessageText(definition.description),
                        definition.index_fields, definition.page_size);
}

}  // namespace

void BindWriter(py::module_& module) {
  module.attr("PAGE_SIZES") = py::make_tuple(kMinPageSize, kMaxPageSize);
  module.attr("MINDRECORD_PAGE_SIZES") = py::make_tuple(mindrecord::kMinPageSize, mindrecord::kMaxPageSize);
  module.attr("MAX_SHARDS") = kMaxShards;
  py::class_<WriterHandle>(module, "Writer")
      .def_static("create",
                  [](const std::string& stem, uint32_t shard_count, bool overwrite) {
                    const WithoutGil unlocked;
                    auto writer = CreateSet(LocalFileSystem(), stem, shard_count, overwrite);
                    return std::make_unique<WriterHandle>(
                        std::move(writer), overwrite ? mindrecord::FilesAtStem(LocalFileSystem(), stem)
                                                     : std::set<std::string>());
                  })
      .def_static("create_mindrecord",
                  [](const std::string& stem, uint32_t shard_count, bool overwrite, bool keep_doubles) {
                    const WithoutGil unlocked;
                    return std::make_unique<WriterHandle>(mindrecord::RecordWriter::Create(
                        LocalFileSystem(), stem, shard_count, overwrite, keep_doubles));
                  })
      .def_static("append",
                  [](const std::string& name, bool keep_doubles) {
                    const WithoutGil unlocked;
                    return std::make_unique<WriterHandle>(AppendToSet(LocalFileSystem(), name, keep_doubles));
                  })
      .def("is_mindrecord", [](WriterHandle& handle) { return handle.foreign() != nullptr; })
      .def("indexable",
           [](WriterHandle& handle) {
             return mindrecord::IndexableFields(handle.writer().definition().schema);
           })
      .def("set_header_size",
           [](WriterHandle& handle, uint64_t size) {
             if (handle.foreign() == nullptr)
               Fail(ErrorKind::kUsage, "only MindRecord's format has a header size");
             handle.foreign()->SetHeaderSize(size);
           })
      .def("expect",
           [](WriterHandle& handle, uint64_t rows) {
             if (handle.foreign() != nullptr) handle.foreign()->Expect(rows);
           })
      .def("row_fields",
           [](WriterHandle& handle) { return DescribeFields(handle.writer().builder().schema()); })
      .def("close", &WriterHandle::Close)
      .def("failed", [](WriterHandle& handle) { return handle.writer().failed(); })
      .def("definition", &DescribeDefinition)
      .def("define", &WriterHandle::Define)
      .def("mark", [](WriterHandle& handle) { handle.writer().Mark(); })
      .def("rollback", [](WriterHandle& handle) { handle.writer().Rollback(); })
      .def("write_rows", &WriterHandle::WriteRows)
      .def("write_columns", &WriterHandle::WriteColumns)
      .def("commit", &WriterHandle::Commit)
      .def("update_indexes", &WriterHandle::FollowCommit)
      .def("rebuild_indexes", &WriterHandle::Reindex);
}

}  // namespace pagerecord
