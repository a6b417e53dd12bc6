// Opening tables, and what is known about them.
#include <set>

#include "bindings/common.h"
#include "format/index_file.h"
#include "index/index_builder.h"
#include "store/joined_table.h"
#include "store/summarize.h"
#include "store/verify.h"

namespace pagerecord {
namespace {

using Snapshots = std::vector<std::shared_ptr<const Snapshot>>;
// Stem, set id, shard count, version, commit id.
using Address = std::tuple<std::string, std::string, uint32_t, uint64_t, std::string>;

std::shared_ptr<TableHandle> Join(const Snapshots& snapshots) {
  std::vector<std::shared_ptr<const StoredTable>> tables;
  for (const auto& snapshot : snapshots) tables.push_back(std::make_shared<StoredTable>(snapshot));
  if (tables.size() == 1) return std::make_shared<TableHandle>(tables[0]);
  return std::make_shared<TableHandle>(std::make_shared<JoinedTable>(std::move(tables)));
}

// A set that several names lead to counts once.
std::shared_ptr<TableHandle> Open(const std::vector<std::string>& names, uint64_t version) {
  const WithoutGil unlocked;
  Snapshots snapshots;
  std::set<std::string> first_shards;
  for (const std::string& name : names) {
    if (names.size() > 1 && !first_shards.insert(Locate(LocalFileSystem(), name).ShardName(0)).second)
      continue;
    snapshots.push_back(Snapshot::Open(LocalFileSystem(), name, version));
  }
  return Join(snapshots);
}

Id IdOf(const std::string& bytes) {
  if (bytes.size() != sizeof(Id)) throw py::value_error("an id has 16 bytes");
  return Load<Id>(AsBytes(bytes).data());
}

std::shared_ptr<TableHandle> Reopen(const std::vector<Address>& addresses) {
  const WithoutGil unlocked;
  Snapshots snapshots;
  for (const auto& [stem, set, shard_count, version, commit] : addresses) {
    snapshots.push_back(
        Snapshot::Reopen(LocalFileSystem(), {stem, {IdOf(set), shard_count}}, version, IdOf(commit)));
  }
  return Join(snapshots);
}

py::list Addresses(const TableHandle& handle) {
  py::list addresses;
  for (const Table::Part& part : handle.table()->parts()) {
    const Snapshot& snapshot = part.table->snapshot();
    addresses.append(py::make_tuple(
        py::bytes(snapshot.location().stem), py::bytes(AsText(snapshot.location().identity.set)),
        snapshot.shard_count(), snapshot.record().version, py::bytes(AsText(snapshot.record().commit))));
  }
  return addresses;
}

std::vector<uint64_t> FirstRows(const TableHandle& handle) {
  std::vector<uint64_t> rows;
  for (const Table::Part& part : handle.table()->parts()) rows.push_back(part.first_row);
  return rows;
}

py::list Shards(const TableHandle& handle) {
  py::list shards;
  for (const Table::Part& part : handle.table()->parts()) {
    const Snapshot& snapshot = part.table->snapshot();
    for (uint32_t shard = 0; shard < snapshot.shard_count(); ++shard) {
      shards.append(py::make_tuple(py::bytes(snapshot.location().ShardName(shard)),
                                   snapshot.manifest().shard_sizes[shard]));
    }
  }
  return shards;
}

const Definition& FirstDefinition(const TableHandle& handle) {
  return handle.table()->parts()[0].table->snapshot().definition();
}

py::object BoundValue(const Field& field, const Key& key) {
  if (field.layout() == Layout::kText) return py::bytes(key.text);
  if (IsFloat(field.type())) return py::float_(FloatOfKey(key.number));
  return field.type() == Type::kUInt64 ? py::int_(key.number) : py::int_(IntegerOfKey(key.number));
}

// (nulls, bytes, min, max)
py::tuple Describe(const Field& field, const Statistics& statistics) {
  if (!statistics.bounded) return py::make_tuple(statistics.nulls, statistics.bytes, py::none(), py::none());
  return py::make_tuple(statistics.nulls, statistics.bytes, BoundValue(field, statistics.min),
                        BoundValue(field, statistics.max));
}

py::tuple StoredStatistics(const TableHandle& handle, size_t field) {
  return Describe(handle.table()->schema().at(field), handle.table()->statistics()[field]);
}

py::tuple ScannedStatistics(const TableHandle& handle, uint32_t field, const py::object& positions) {
  const auto table = handle.table();
  const Rows rows = RowsOf(positions);
  Statistics statistics;
  {
    const WithoutGil unlocked;
    statistics = Summarize(*table, rows, field, SignalInterrupt());
  }
  return Describe(table->schema()[field], statistics);
}

// (damage, warnings)
py::tuple VerifyAll(const TableHandle& handle) {
  const auto table = handle.table();
  Findings all;
  {
    const WithoutGil unlocked;
    const Interrupt interrupt = SignalInterrupt();
    for (const Table::Part& part : table->parts()) {
      const Findings findings = Verify(part.table->snapshot(), interrupt);
      std::ranges::copy(findings.damage, std::back_inserter(all.damage));
      std::ranges::copy(findings.warnings, std::back_inserter(all.warnings));
      std::ranges::copy(VerifyIndexes(part.table->snapshot(), interrupt), std::back_inserter(all.warnings));
    }
  }
  return py::make_tuple(MessageList(all.damage), MessageList(all.warnings));
}

void BeginTablePass(const TableHandle& handle) {
  const auto table = handle.table();
  const WithoutGil unlocked;
  BeginPass(*table);
}

}  // namespace

void BindTable(py::module_& module) {
  module.attr("TEXT_BOUND_SIZE") = kTextBoundSize;
  module.def("is_data_file", [](const std::string& path) {
    const auto file = LocalFileSystem().Open(path, OpenMode::kRead);
    return file && HasDataMagic(ReadStart(*file, kPreambleSize).bytes());
  });
  module.def("is_index_file", [](const std::string& path) {
    const auto file = LocalFileSystem().Open(path, OpenMode::kRead);
    return file && HasIndexSignature(ReadStart(*file, kIndexSignatureSize).bytes());
  });
  module.def("stem_of",
             [](const std::string& name) { return py::bytes(Locate(LocalFileSystem(), name).stem); });
  py::class_<TableHandle, std::shared_ptr<TableHandle>>(module, "Table")
      .def_static("open", &Open)
      .def_static("reopen", &Reopen)
      .def("close", &TableHandle::Close)
      .def("rows", [](const TableHandle& handle) { return handle.table()->rows(); })
      .def("fields", [](const TableHandle& handle) { return DescribeFields(handle.table()->schema()); })
      .def("description",
           [](const TableHandle& handle) { return MessageText(FirstDefinition(handle).description); })
      .def("index_fields", [](const TableHandle& handle) { return FirstDefinition(handle).index_fields; })
      .def("addresses", &Addresses)
      .def("first_rows", &FirstRows)
      .def("shards", &Shards)
      .def("stored_statistics", &StoredStatistics)
      .def("scanned_statistics", &ScannedStatistics)
      .def("verify", &VerifyAll)
      .def("begin_pass", &BeginTablePass);
}

}  // namespace pagerecord
