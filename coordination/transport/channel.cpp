#include "coordination/transport/channel.hpp"

namespace tanist::transport {
namespace {

/// Windows and credit keep an honest connection well below this.
constexpr std::size_t max_unsent_bytes = wire::max_frame_bytes + 32_MiB;

/// Counts a packet as unsent for as long as ZeroMQ holds it.
class Unsent {
 public:
  Unsent(Bytes packet, std::shared_ptr<std::atomic<std::size_t>> total)
      : packet_(std::move(packet)), total_(std::move(total)) {
    *total_ += cost();
  }
  Unsent(const Unsent&) = delete;
  Unsent& operator=(const Unsent&) = delete;
  ~Unsent() { *total_ -= cost(); }

 private:
  std::size_t cost() const { return packet_.size() + 256; }

  Bytes packet_;
  std::shared_ptr<std::atomic<std::size_t>> total_;
};

}  // namespace

Result<> Channel::flush(Socket& socket) {
  for (const Bytes& packet : packer_.take_packets()) TRY(send_packet(socket, packet));
  return {};
}

Result<> Channel::send_packet(Socket& socket, const Bytes& packet) {
  if (*unsent_bytes_ > max_unsent_bytes) return fail(Errc::io, "the other side does not read");
  // ZeroMQ wants an address even for no bytes.
  const std::string_view bytes = packet.empty() ? "" : packet.view();
  if (socket.send(route_, {std::make_shared<Unsent>(packet, unsent_bytes_), bytes})) return {};
  return fail(Errc::unreachable, "the connection closed");
}

Result<std::optional<wire::Frame>> Channel::next_frame() {
  auto frame = unpacker_.next();
  if (!frame || !*frame || !(*frame)->head.empty()) return frame;
  const std::string_view reason = (*frame)->body.view();
  return fail(Errc::refused, "{}", reason.empty() ? no_reason : reason.substr(0, 1_KiB));
}

}  // namespace tanist::transport
