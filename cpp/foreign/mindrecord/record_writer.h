#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "foreign/mindrecord/dealer.h"
#include "foreign/mindrecord/journal.h"
#include "foreign/mindrecord/page_writer.h"
#include "foreign/mindrecord/set_files.h"
#include "store/set_writer.h"

namespace pagerecord::mindrecord {

// The writer of MindSpore's format. A commit writes the .db files too, and fails without them. It takes a
// float field that holds NaN or infinity out of the index, since MindSpore crashes on those.
class RecordWriter final : public SetWriter {
 public:
  // `files` must outlive the writer. With `keep_doubles`, the builder takes scalar float32 fields as float64,
  // and they are stored unrounded. Nothing at `stem` changes before the first Commit.
  static std::unique_ptr<RecordWriter> Create(FileSystem& files, const std::string& stem,
                                              uint32_t shard_count, bool overwrite, bool keep_doubles);
  // `name` is any shard's, or the stem.
  static std::unique_ptr<RecordWriter> Append(FileSystem& files, const std::string& name, bool keep_doubles);

  ~RecordWriter() override;
  RecordWriter(const RecordWriter&) = delete;
  RecordWriter& operator=(const RecordWriter&) = delete;

  // Fields are sorted by name. The page size, and the header's, can change until there is a row.
  const Definition& definition() const override { return set_.definition; }
  void Define(const Definition& definition) override;
  void SetHeaderSize(uint64_t size);

  // See Dealer.
  void Expect(uint64_t rows) { dealer_.Expect(rows); }

  GroupBuilder& builder() override;
  bool EndRow() override;
  void Flush() override;
  void Mark() override;
  void Rollback() override;
  std::vector<uint32_t> Commit() override;

  // Has the next Commit write every .db anew.
  void DistrustDatabases() { distrusted_ = true; }

 private:
  struct Shard {
    PageWriter writer;
    PageList committed;
  };

  RecordWriter(FileSystem& files, const std::string& stem, bool keep_doubles);

  void Adopt(SetFiles opened);
  void StartRows();
  void Change(const SetHeader& set);
  bool HeaderFits(const SetHeader& set, uint32_t shard) const;
  std::vector<uint32_t> StageDatabases(bool is_new);
  void DropUncommitted();

  FileSystem& files_;
  bool keep_doubles_;
  std::unique_ptr<FileLock> stem_lock_;
  std::unique_ptr<FileLock> shard_lock_;
  Names names_;
  bool overwrite_ = false;
  SetHeader set_;
  bool set_changed_ = false;
  bool distrusted_ = false;
  size_t bare_header_bytes_ = 0;
  std::vector<Shard> shards_;
  // Null until there is a schema.
  std::unique_ptr<RecordShape> shape_;
  std::unique_ptr<GroupBuilder> builder_;
  std::unique_ptr<RowEncoder> encoder_;
  Dealer dealer_{1, 0};
  Dealer marked_dealer_{1, 0};
  uint64_t held_bytes_ = 0;
  // False from the commit point until the journal is gone, and until the shards have been checked.
  bool may_discard_ = false;
};

}  // namespace pagerecord::mindrecord
