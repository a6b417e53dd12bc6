#include "format/pending.h"

#include "format/header.h"

namespace pagerecord {
namespace {

constexpr std::string_view kTag = "PEND";

void EncodeIdentity(const SetIdentity& identity, Encoder& to) {
  to.Raw(identity.set);
  to.U32(identity.shard_count);
}

SetIdentity DecodeIdentity(Decoder& in) {
  SetIdentity identity;
  identity.set = in.Identifier();
  identity.shard_count = in.U32();
  in.Require(identity.shard_count >= 1 && identity.shard_count <= kMaxShards,
             "a shard count is out of range");
  return identity;
}

}  // namespace

Buffer EncodePending(const Pending& pending) {
  Buffer out;
  Encoder to(out);
  EncodeIdentity(pending.fresh, to);
  to.Varint(pending.replaced.size());
  for (const SetIdentity& identity : pending.replaced) EncodeIdentity(identity, to);
  to.Seal(kTag, 0);
  return out;
}

Pending DecodePending(Bytes file, const std::string& path) {
  Decoder in = Decoder::UnsealFile(file, kTag, path, "note of an unfinished commit");
  Pending pending;
  pending.fresh = DecodeIdentity(in);
  pending.replaced.resize(in.Count(20));
  for (SetIdentity& identity : pending.replaced) identity = DecodeIdentity(in);
  in.RequireEnd();
  return pending;
}

}  // namespace pagerecord
