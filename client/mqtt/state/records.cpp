#include "client/mqtt/state/records.hpp"

#include "coordination/wire/codec.hpp"

namespace tanist::mqtt {
namespace {

/// So that nothing else that is published to the journal is taken for a record.
constexpr std::string_view record_magic = "MQJ1";

}  // namespace

std::string encode_record(const Record& record) {
  return std::string(record_magic).append(wire::codec::encode(record).head.view());
}

Result<Record> decode_record(std::string_view bytes) {
  if (!bytes.starts_with(record_magic)) return fail(Errc::corrupt, "something that is no record");
  return wire::codec::decode<Record>({Bytes(nullptr, bytes.substr(record_magic.size())), {}},
                                     "record");
}

}  // namespace tanist::mqtt
