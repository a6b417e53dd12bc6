#include "foreign/mindrecord/records.h"

#include <array>

#include "foreign/mindrecord/header.h"
#include "foreign/mindrecord/message_pack.h"
#include "foreign/mindrecord/packing.h"

namespace pagerecord::mindrecord {

RecordShape::RecordShape(Schema fields, bool packs_integers)
    : schema(std::move(fields)), packed(packs_integers) {
  for (uint32_t field = 0; field < schema.size(); ++field) {
    (schema[field].layout() == Layout::kBlock ? blobs : scalars).push_back(field);
  }
}

void RowEncoder::Encode(const GroupBuilder& builder) {
  EncodeRaw(builder);
  EncodeBlob(builder);
}

void RowEncoder::EncodeRaw(const GroupBuilder& builder) {
  Buffer& to = raw_bytes_;
  to.Resize(kPrefixSize);
  PutMapSize(std::max<size_t>(shape_.scalars.size(), 1), to);
  if (shape_.scalars.empty()) {
    PutText(AsBytes("id"), to);
    PutInteger(0, to);
  }
  for (const uint32_t number : shape_.scalars) {
    const Field& field = shape_.schema[number];
    const Bytes value = builder.column(number).values.bytes();
    const bool narrow = field.width() == 4;
    PutText(AsBytes(field.name()), to);
    if (field.layout() == Layout::kText) {
      PutText(value, to);
    } else if (IsFloat(field.type())) {
      PutFloat(narrow ? Load<float>(value.data()) : Load<double>(value.data()), to);
    } else {
      PutInteger(narrow ? Load<int32_t>(value.data()) : Load<int64_t>(value.data()), to);
    }
  }
  Store<uint64_t>(to.data(), to.size() - kPrefixSize);
  raw_.pieces.assign(1, to.bytes());
  raw_.size = to.size();
}

void RowEncoder::EncodeBlob(const GroupBuilder& builder) {
  static constexpr std::array<uint8_t, 4> kNoBlob{};
  blob_.pieces.assign(1, blob_prefix_.bytes());
  if (shape_.blobs.empty()) blob_.pieces.emplace_back(kNoBlob);
  const size_t prefix = shape_.blobs.size() > 1 ? kPrefixSize : 0;
  for (size_t i = 0; i < shape_.blobs.size(); ++i) {
    const uint32_t field = shape_.blobs[i];
    Bytes value = builder.column(field).values.bytes();
    Buffer& frame = frames_[i];
    frame.Resize(prefix);
    if (shape_.IsPacked(field)) Pack(std::exchange(value, {}), shape_.schema[field].width(), frame);
    if (prefix != 0) Store(frame.data(), __builtin_bswap64(frame.size() - prefix + value.size()));
    blob_.pieces.push_back(frame.bytes());
    blob_.pieces.push_back(value);
  }
  blob_.size = 0;
  for (const Bytes piece : blob_.pieces) blob_.size += piece.size();
  Store<uint64_t>(blob_prefix_.data(), blob_.size - kPrefixSize);
}

}  // namespace pagerecord::mindrecord
