// iceoryx's untyped API, with its longest queues. A reader looks at a message in place.
#include <csignal>

#include <iceoryx_hoofs/log/logmanager.hpp>
#include <iceoryx_posh/popo/untyped_publisher.hpp>
#include <iceoryx_posh/popo/untyped_subscriber.hpp>
#include <iceoryx_posh/runtime/posh_runtime.hpp>
#include <iceoryx_versions.hpp>

#include "tests/bench/peers/payload.hpp"
#include "tests/bench/peers/servers.hpp"
#include "tests/bench/peers/system.hpp"

namespace tanist::bench {
namespace {

/// iceoryx's daemon. A host can have only one, so this fails if another is running.
class RouDi {
 public:
  RouDi() {
    servers_.start("iox-roudi", {"--monitoring-mode", "off", "--config-file"}, R"(
      [general]
      version = 1
      [[segment]]
      [[segment.mempool]]
      size = 128
      count = 4096
    )",
                   "RouDi is ready for clients");
    iox::log::LogManager::GetLogManager().SetDefaultLogLevel(
        iox::log::LogLevel::kError, iox::log::LogLevelOutput::kHideLogLevel);
  }

  /// If it were killed, it would leave its shared memory behind.
  ~RouDi() {
    deploy::Process& process = servers_.process(0);
    process.signal(SIGTERM);
    deploy::wait_until([&] { return !process.is_running(); }, patience);
  }

 private:
  Servers servers_;
};

iox::capro::ServiceDescription join_service(const std::string& name) {
  // The library's runtime is static, and RouDi signals whoever has not left when it ends.
  static const RouDi outlives_the_runtime;
  iox::runtime::PoshRuntime::initRuntime("tanist-measure");
  return {"bench", "ring", iox::capro::IdString_t(iox::cxx::TruncateToCapacity, name)};
}

class Iceoryx : public Ring {
 public:
  explicit Iceoryx(const std::string& name) : service_(join_service(name)), publisher_(service_) {}

  std::string version() override { return "iceoryx " ICEORYX_LATEST_RELEASE_VERSION; }
  std::unique_ptr<Reader> attach() override { return std::make_unique<Poller>(service_); }

  void write(std::uint64_t number) override {
    const auto chunk = publisher_.loan(ring_message_bytes);
    CHECK(!chunk.has_error());  // The pool is larger than all the queues.
    build_ring_message(chunk.value(), number);
    publisher_.publish(chunk.value());
  }

 private:
  class Poller : public Reader {
   public:
    explicit Poller(const iox::capro::ServiceDescription& service) : subscriber_(service) {
      await("iceoryx to subscribe", [this] {
        return subscriber_.getSubscriptionState() == iox::SubscribeState::SUBSCRIBED;
      });
    }

    std::optional<std::uint64_t> poll() override {
      const auto chunk = subscriber_.take();
      if (chunk.has_error()) return std::nullopt;
      const std::uint64_t number = number_of(chunk.value());
      subscriber_.release(chunk.value());
      return number;
    }

   private:
    iox::popo::UntypedSubscriber subscriber_;
  };

  iox::capro::ServiceDescription service_;
  iox::popo::UntypedPublisher publisher_;
};

}  // namespace

std::unique_ptr<Ring> open_iceoryx(const std::string& name) {
  return std::make_unique<Iceoryx>(name);
}

}  // namespace tanist::bench
