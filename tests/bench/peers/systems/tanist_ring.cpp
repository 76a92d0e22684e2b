// Tanist's ring, at its default size. A reader gets a copy of the whole message.
#include <tanist/ring.hpp>

#include "tests/bench/peers/payload.hpp"
#include "tests/bench/peers/system.hpp"

namespace tanist::bench {
namespace {

class TanistRing : public Ring {
 public:
  explicit TanistRing(const std::string& name)
      : name_(fmt::format("bench-{}-{}", ::getpid(), name)), writer_(name_) {}

  ~TanistRing() override {
    writer_.reset();
    remove_ring(name_);
  }

  std::string version() override { return TANIST_VERSION; }
  std::unique_ptr<Reader> attach() override { return std::make_unique<Poller>(name_); }

  void write(std::uint64_t number) override {
    build_ring_message(writer_->reserve(ring_message_bytes).data(), number);
    writer_->commit(ring_message_bytes);
  }

 private:
  class Poller : public Reader {
   public:
    explicit Poller(const std::string& name) : reader_(name) {}

    std::optional<std::uint64_t> poll() override {
      const std::optional<RingMessage> message = reader_.poll();
      if (!message) return std::nullopt;
      return number_of(message->payload.data());
    }

   private:
    RingReader reader_;
  };

  std::string name_;
  std::optional<RingWriter> writer_;
};

}  // namespace

std::unique_ptr<Ring> open_tanist_ring(const std::string& name) {
  return std::make_unique<TanistRing>(name);
}

}  // namespace tanist::bench
