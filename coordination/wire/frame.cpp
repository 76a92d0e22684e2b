#include "coordination/wire/frame.hpp"

#include "coordination/base/names.hpp"
#include "coordination/wire/codec.hpp"

namespace tanist::wire {
namespace {

constexpr std::string_view magic = "TANIST";
constexpr std::string_view offer_magic = "TANIST OFFER";
constexpr std::size_t sizes_bytes = 8;

/// Below this, a copy costs less than a packet of its own.
constexpr std::size_t smallest_shared_part = 16_KiB;

/// A sender needs a few hundred packets for the largest frame. Many more is an attempt to make us
/// hold a crumb in each.
constexpr std::size_t max_packets_per_frame = 4096;

}  // namespace

void Packer::add(const Frame& frame) {
  if (gathered_.size() + sizes_bytes + 2 * smallest_shared_part > max_packet_bytes) seal();
  put(gathered_, static_cast<std::uint32_t>(frame.head.size()));
  put(gathered_, static_cast<std::uint32_t>(frame.body.size()));
  add_part(frame.head);
  add_part(frame.body);
}

void Packer::add_part(const Bytes& part) {
  if (part.size() < smallest_shared_part) {
    gathered_.append(part.view());
    return;
  }
  seal();
  for (std::size_t start = 0; start < part.size(); start += max_packet_bytes) {
    packets_.push_back(part.slice(start, max_packet_bytes));
  }
}

void Packer::seal() {
  if (!gathered_.empty()) packets_.emplace_back(std::exchange(gathered_, {}));
}

std::vector<Bytes> Packer::take_packets() {
  seal();
  return std::exchange(packets_, {});
}

void Unpacker::add(Bytes packet) {
  if (packet.empty()) return;
  held_bytes_ += packet.size();
  packets_.push_back(std::move(packet));
}

Result<std::optional<Frame>> Unpacker::next() {
  if (!awaited_) {
    if (held_bytes_ < sizes_bytes) return {std::nullopt};
    const Bytes sizes = take(sizes_bytes);
    Reader reader(sizes.view());
    awaited_ = Sizes{reader.get<std::uint32_t>(), reader.get<std::uint32_t>()};
  }
  const std::size_t size = awaited_->head + awaited_->body;
  if (size > max_frame_bytes) {
    return fail(Errc::corrupt, "a frame of {} bytes is over the limit of {}", size,
                max_frame_bytes);
  }
  if (held_bytes_ < size) {
    if (packets_.size() <= max_packets_per_frame) return {std::nullopt};
    return fail(Errc::corrupt, "a frame comes in more than {} packets", max_packets_per_frame);
  }
  Frame frame{take(awaited_->head), take(awaited_->body)};
  awaited_.reset();
  return {std::move(frame)};
}

Bytes Unpacker::take(std::size_t size) {
  if (size == 0) return {};
  held_bytes_ -= size;
  const auto take_from_first = [this](std::size_t wanted) {
    Bytes& first = packets_.front();
    Bytes taken = first.slice(0, wanted);
    first = first.slice(taken.size());
    if (first.empty()) packets_.pop_front();
    return taken;
  };
  if (packets_.front().size() >= size) return take_from_first(size);
  std::string joined;
  joined.reserve(size);
  while (joined.size() < size) joined.append(take_from_first(size - joined.size()).view());
  return Bytes(std::move(joined));
}

Offer own_offer() { return {highest_level, TANIST_VERSION}; }

Bytes encode_offer(const Offer& offer) {
  return Bytes(std::string(offer_magic).append(codec::encode(offer).head.view()));
}

std::optional<Offer> decode_offer(const Bytes& packet) {
  if (!packet.view().starts_with(offer_magic)) return std::nullopt;
  const auto offer = codec::decode<Offer>({packet.slice(offer_magic.size()), {}}, "offer");
  const bool is_sound =
      offer && offer->level >= Level::one && check_name("version", offer->version);
  return is_sound ? std::optional(*offer) : std::nullopt;
}

Bytes preamble() {
  std::string packet(magic);
  put(packet, wire_version);
  return Bytes(std::move(packet));
}

std::optional<std::uint16_t> preamble_version(std::string_view packet) {
  Reader reader(packet);
  if (reader.take(magic.size()) != magic) return std::nullopt;
  const auto version = reader.get<std::uint16_t>();
  return reader.finished() ? std::optional(version) : std::nullopt;
}

}  // namespace tanist::wire
