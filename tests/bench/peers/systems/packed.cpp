// What an application can do for a peer that does not batch by itself. It gives up the peer's
// offsets and confirmations for single messages, and a pack leaves only when it is full.
#include "coordination/base/units.hpp"
#include "tests/bench/peers/systems/packing.hpp"

namespace tanist::bench {
namespace {

constexpr std::size_t pack_bytes = 64_KiB;

class Packed : public Broker {
 public:
  explicit Packed(std::unique_ptr<Broker> carrier) : carrier_(std::move(carrier)) {}

  std::string version() override { return carrier_->version(); }

  void subscribe(Handler handler) override {
    carrier_->subscribe(
        [handler = std::move(handler)](std::string_view pack) { unpack(pack, handler); });
  }

  void publish(std::size_t /*topic*/, std::string_view payload) override {
    if (pack_.size() + sizeof(Length) + payload.size() > pack_bytes) send_pack();
    add_to_pack(pack_, payload);
  }

  void flush() override {
    send_pack();
    carrier_->flush();
  }

 private:
  void send_pack() {
    if (!pack_.empty()) carrier_->publish(0, pack_);
    pack_.clear();
  }

  std::unique_ptr<Broker> carrier_;
  std::string pack_;
};

}  // namespace

std::unique_ptr<Broker> start_packed(StartBroker start, const Load& load) {
  if (load.aim != Aim::throughput || load.topics > 1 || load.message_bytes >= pack_bytes)
    throw std::runtime_error("packing is for a flood of small messages on one topic");
  return std::make_unique<Packed>(
      start({.message_bytes = pack_bytes, .subscribers = load.subscribers}));
}

}  // namespace tanist::bench
