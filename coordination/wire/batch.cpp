#include "coordination/wire/batch.hpp"

#include <algorithm>

namespace tanist::wire {
namespace {

constexpr std::uint8_t batch_version = 1;
constexpr std::uint8_t no_flags = 0;
constexpr std::size_t checksum_bytes = 4;
constexpr std::size_t count_position = checksum_bytes + sizeof batch_version;

}  // namespace

void BatchBuilder::add(std::string_view payload, WallTime sent_at) {
  if (count_++ == 0) {
    first_sent_at_ = sent_at;
    put<std::uint32_t>(bytes_, 0);  // The checksum and the count are filled in by `finish`.
    put(bytes_, batch_version);
    put<std::uint32_t>(bytes_, 0);
    put(bytes_, sent_at.time_since_epoch().count());
  }
  const Duration delay = std::max(sent_at - first_sent_at_, Duration::zero());
  bytes_.push_back(no_flags);
  put_varint(bytes_, static_cast<std::uint64_t>(delay.count()));
  put_varint(bytes_, payload.size());
  bytes_.append(payload);
}

Bytes BatchBuilder::finish() {
  CHECK(count_ > 0);
  put_at(bytes_, count_position, std::exchange(count_, 0));
  put_at(bytes_, 0, crc32c(std::string_view(bytes_).substr(checksum_bytes)));
  return Bytes(std::exchange(bytes_, {}));
}

BatchReader::BatchReader(std::string_view batch) : reader_(batch) {
  reader_.take(checksum_bytes);
  if (reader_.get<std::uint8_t>() != batch_version) reader_.reject();
  unread_ = reader_.get<std::uint32_t>();
  first_sent_at_ = reader_.get<std::uint64_t>();
}

std::optional<BatchedMessage> BatchReader::next() {
  if (unread_ == 0) return std::nullopt;
  --unread_;
  if (reader_.get<std::uint8_t>() != no_flags) reader_.reject();
  const WallTime sent_at{Duration(first_sent_at_ + reader_.get_varint())};
  const std::string_view payload = reader_.take(reader_.get_varint());
  if (reader_.failed()) return std::nullopt;
  return BatchedMessage{payload, sent_at};
}

Result<BatchSummary> check_batch(std::string_view batch) {
  Reader header(batch);
  if (const auto checksum = header.get<std::uint32_t>(); checksum != crc32c(header.rest())) {
    return fail(Errc::corrupt, "a batch fails its checksum");
  }
  BatchReader messages(batch);
  BatchSummary summary;
  while (const auto message = messages.next()) {
    ++summary.count;
    summary.largest_payload = std::max(summary.largest_payload, message->payload.size());
  }
  if (summary.count == 0 || !messages.reader_.finished()) {
    return fail(Errc::corrupt, "a batch is malformed, or not of version {}", batch_version);
  }
  return summary;
}

}  // namespace tanist::wire
