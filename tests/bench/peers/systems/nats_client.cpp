#include "tests/bench/peers/systems/nats_client.hpp"

#include "coordination/base/units.hpp"

namespace tanist::bench::nats {

void check(natsStatus status, std::string_view what) {
  if (status == NATS_OK) return;
  const char* detail = nats_GetLastError(nullptr);
  throw std::runtime_error(fmt::format("NATS cannot {}: {} ({})", what, natsStatus_GetText(status),
                                       detail ? detail : "no detail"));
}

void start_server(Servers& servers, int index, std::string_view more) {
  // With the default limits, a subscriber that falls behind is cut off.
  servers.start("nats-server", {"--config"},
                fmt::format(R"(
    listen: "127.0.0.1:{}"
    max_payload: 2MB
    max_pending: 1GB
    write_deadline: "60s"
    {}
  )",
                            servers.port(index), more),
                "Server is ready");
}

Connection connect(int port, const Load& load) {
  natsOptions* made = nullptr;
  check(natsOptions_Create(&made), "make options");
  const Owned<natsOptions, natsOptions_Destroy> options(made);
  check(natsOptions_SetURL(made, fmt::format("nats://127.0.0.1:{}", port).c_str()), "set the URL");
  check(natsOptions_SetSendAsap(made, load.aim != Aim::throughput), "send at once");
  // On few cores, one thread for all subscriptions is faster than one for each.
  check(natsOptions_UseGlobalMessageDelivery(made, true), "share a thread");
  if (load.message_bytes > 32_KiB) check(natsOptions_SetIOBufSize(made, 1_MiB), "set the buffer");
  natsConnection* connection = nullptr;
  check(natsConnection_Connect(&connection, made), "connect");
  return Connection(connection);
}

std::string versions(const Servers& servers) {
  return fmt::format("nats-server {}; nats.c {}", servers.logged_version("Version:"),
                     nats_GetVersion());
}

std::vector<std::string> subjects(const Load& load) {
  std::vector<std::string> names;
  names.reserve(load.topics);
  while (names.size() < load.topics) names.push_back(fmt::format("bench.{}", names.size()));
  return names;
}

const char* all_subjects(const Load& load) { return load.topics == 1 ? "bench.0" : "bench.*"; }

Receiver::Receiver(const Subscribe& subscribe, Handler handler) : handler_(std::move(handler)) {
  const auto on_message = [](natsConnection*, natsSubscription*, natsMsg* message, void* self) {
    static_cast<Receiver*>(self)->handler_(
        {natsMsg_GetData(message), std::size_t(natsMsg_GetDataLength(message))});
    natsMsg_Destroy(message);
  };
  const auto on_end = [](void* self) { static_cast<Receiver*>(self)->has_ended_ = true; };

  natsSubscription* made = nullptr;
  check(subscribe(&made, on_message, this), "subscribe");
  subscription_.reset(made);
  check(natsSubscription_SetOnCompleteCB(made, on_end, this), "watch a subscription");
  check(natsSubscription_SetPendingLimits(made, -1, -1), "lift the pending limits");
}

Receiver::~Receiver() {
  natsSubscription_Unsubscribe(subscription());
  CHECK(deploy::wait_until([this] { return has_ended_.load(); }, patience));
}

}  // namespace tanist::bench::nats
