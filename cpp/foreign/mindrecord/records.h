// The two records of a row. Each is a length (u64) and that many bytes:
//
//   raw    a MessagePack map of the scalar fields, by name; {"id": 0} if there are none
//   blob   the one blob field's value; for several, each after its length (u64, big-endian); for none, 4
//   zeros
#pragma once

#include <cstdint>
#include <vector>

#include "base/buffer.h"
#include "format/group_builder.h"

namespace pagerecord::mindrecord {

// How a schema's fields are spread over the records.
struct RecordShape {
  RecordShape(Schema fields, bool packs_integers);

  bool IsPacked(size_t field) const {
    return packed && schema[field].is_array() && !IsFloat(schema[field].type());
  }

  Schema schema;
  bool packed;
  std::vector<uint32_t> scalars;
  std::vector<uint32_t> blobs;
};

// A record in pieces, its length first.
struct Record {
  std::vector<Bytes> pieces;
  uint64_t size = 0;
};

class RowEncoder {
 public:
  // The shape must outlive it.
  explicit RowEncoder(const RecordShape& shape) : shape_(shape), frames_(shape.blobs.size()) {}

  // The builder holds one row. The records are valid until it changes, or until the next call.
  void Encode(const GroupBuilder& builder);
  const Record& raw() const { return raw_; }
  const Record& blob() const { return blob_; }

 private:
  void EncodeRaw(const GroupBuilder& builder);
  void EncodeBlob(const GroupBuilder& builder);

  const RecordShape& shape_;
  Record raw_;
  Record blob_;
  Buffer raw_bytes_;
  Buffer blob_prefix_{8};
  std::vector<Buffer> frames_;  // for each blob field, what comes before its value, or in its place
};

}  // namespace pagerecord::mindrecord
