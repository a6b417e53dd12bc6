#include "foreign/mindrecord/page_writer.h"

#include <array>

namespace pagerecord::mindrecord {
namespace {

constexpr size_t kWriteBackBytes = 128 << 10;

}  // namespace

// MindSpore moves a group whose raw records outgrow their page. Starting another group copies nothing.
bool PageWriter::Add(const Record& raw, const Record& blob) {
  std::vector<GroupPages>& groups = pages_.groups;
  if (!undo_) undo_ = {groups.size(), pages_.page_count, groups.empty() ? GroupPages{} : groups.back()};
  const uint64_t page_size = set_->definition.page_size;
  const bool open = !groups.empty() && groups.back().rows > 0;
  const bool raw_fits = open && groups.back().raw.end() + raw.size <= page_size;
  const bool starts = !raw_fits || groups.back().blob.end() + blob.size > page_size;
  if (starts) {
    GroupPages next{pages_.rows(), 0, {pages_.page_count++, 0, 0}, {}};
    next.raw = raw_fits ? Stretch{groups.back().raw.page, groups.back().raw.end(), 0}
                        : Stretch{pages_.page_count++, 0, 0};
    groups.push_back(next);
  }
  Append(raw, groups.back().raw, raw_);
  Append(blob, groups.back().blob, blob_);
  ++groups.back().rows;
  return starts;
}

void PageWriter::Append(const Record& record, Stretch& stretch, Held& held) {
  const uint64_t offset = set_->PageOffset(stretch.page) + stretch.end();
  if (offset != held.offset + held.bytes.size()) {
    Write(held);
    held.offset = offset;
  }
  for (const Bytes piece : record.pieces) held.bytes.Append(piece);
  stretch.size += static_cast<uint32_t>(record.size);
}

void PageWriter::Write(Held& held) {
  const size_t size = held.bytes.size();
  if (size == 0) return;
  RequireUnchanged();
  file_->Write(held.offset, held.bytes.bytes());
  if (size >= kWriteBackBytes) file_->StartWriteBack(held.offset, size);
  // The buffer goes too, or a thousand shards would keep a thousand of them.
  held = {held.offset + size, {}};
}

void PageWriter::RequireUnchanged() const {
  if (header_.empty() || (file_->HasItsName() && ReadHeaderBytes(*file_) == header_)) return;
  Fail(ErrorKind::kStale, file_->path(), ": another program has changed the set under this writer");
}

void PageWriter::Flush() {
  Write(raw_);
  Write(blob_);
}

void PageWriter::Rollback() {
  if (!undo_) return;
  pages_.groups.resize(undo_->groups);
  pages_.page_count = undo_->page_count;
  if (undo_->groups > 0) pages_.groups.back() = undo_->last;
  for (const auto& [held, stretch] :
       {std::pair(&raw_, undo_->last.raw), std::pair(&blob_, undo_->last.blob)}) {
    // Held bytes lie in the order of the file, so those of earlier rows come first.
    const uint64_t end = undo_->groups > 0 ? set_->PageOffset(stretch.page) + stretch.end() : 0;
    held->bytes.Resize(end > held->offset ? std::min<uint64_t>(end - held->offset, held->bytes.size()) : 0);
  }
  undo_.reset();
}

void PageWriter::Trim(uint64_t header_bytes) {
  RequireUnchanged();
  uint64_t end = pages_.End(*set_);
  // MindSpore takes a file that ends so for an encrypted one, and ignores a byte after the last record.
  std::array<uint8_t, 7> last{};
  if (end > 0 && file_->Read(end - last.size(), last) == last.size() && AsText(last) == "ENCRYPT") {
    last[0] = 0;
    file_->Write(end++, {last.data(), 1});
  }
  end = std::max(end, header_bytes);
  if (file_->Size() > end) file_->Truncate(end);
}

}  // namespace pagerecord::mindrecord
