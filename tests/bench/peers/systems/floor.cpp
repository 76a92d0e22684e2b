// Not a system: only a message's number crosses, in one word.
#include <atomic>

#include "tests/bench/peers/system.hpp"

namespace tanist::bench {
namespace {

class Floor : public Ring {
 public:
  std::string version() override { return "one shared word"; }
  std::unique_ptr<Reader> attach() override { return std::make_unique<Poller>(end_); }

  void write(std::uint64_t number) override { end_.store(number + 1, std::memory_order_release); }

 private:
  class alignas(128) Poller : public Reader {
   public:
    explicit Poller(const std::atomic<std::uint64_t>& end) : end_(end) {}

    std::optional<std::uint64_t> poll() override {
      const std::uint64_t end = end_.load(std::memory_order_acquire);
      if (end == seen_) return std::nullopt;
      seen_ = end;
      return end - 1;
    }

   private:
    const std::atomic<std::uint64_t>& end_;
    std::uint64_t seen_ = 0;
  };

  alignas(128) std::atomic<std::uint64_t> end_ = 0;
};

}  // namespace

std::unique_ptr<Ring> open_floor(const std::string& /*name*/) { return std::make_unique<Floor>(); }

}  // namespace tanist::bench
