#include "tests/mqtt/sim/bad_input.hpp"

#include "tests/mqtt/sim/checker.hpp"
#include "tests/mqtt/sim/device.hpp"

namespace tanist::mqtt::sim {

std::string sample_conversation() {
  using namespace std::string_literals;
  const auto packet = [](int first_byte, const std::string& body) {
    return std::string{static_cast<char>(first_byte), static_cast<char>(body.size())} + body;
  };
  const std::string connect = packet(0x10,
                                     "\0\4MQTT\5\xEE\0\x3C"
                                     "\x0B\x11\0\0\0\x09\x21\0\4\x22\0\2"
                                     "\0\1c"
                                     "\5\x18\0\0\0\1\0\1w\0\1x"
                                     "\0\1u\0\1p"s);
  const std::string subscribe = packet(0x82, "\0\1\2\x0B\7\0\3t/+\2\0\1#\x19\0\x0C$share/g/t/#\1"s);
  const std::string retained = packet(0x35,
                                      "\0\3t/x\0\2\x15\x23\0\1\2\0\0\0\x09"
                                      "\x26\0\1k\0\1v\x08\0\1r\1\1"
                                      "one"s);
  return connect + subscribe + retained + packet(0x62, "\0\2"s) +
         packet(0x32, "\0\0\0\3\3\x23\0\1two"s) + packet(0x30, "\0\1s\0three"s) +
         packet(0xA2, "\0\4\0\0\1#"s) + packet(0x70, "\0\x70\x92\0"s) + packet(0xC0, "") +
         packet(0xE0, "\0\5\x11\0\0\0\0"s);
}

std::size_t run_bytes(std::string_view bytes) {
  Scheduler scheduler(1);
  FakeBrokers brokers(scheduler);
  SimGateway gateway(brokers, [](Offset, const SessionTable&) {});
  gateway.start();
  const auto await = [&](const char* what, const std::function<bool()>& is_done) {
    Checker::require(scheduler.run_until(is_done, 10min), what);
  };
  await("the gateway does not start", [&] { return gateway.stats().is_serving; });

  const auto socket = std::make_shared<Socket>(Socket{[](std::string_view) {}, [] {}});
  gateway.connect(socket);
  socket->write(std::string(bytes));
  scheduler.run_until([] { return false; }, 100ms);
  socket->close();
  await("the connection has left something", [&] {
    const Stats& stats = gateway.stats();
    return stats.connections + stats.claims + stats.waiting_bytes == 0;
  });

  const std::size_t stored = brokers.messages.size();
  bool is_acknowledged = false;
  Device other(scheduler, [&] { return &gateway; },
               {.connect{.client_id = "other"},
                .publishes{.topic = "t", .qos = 1},
                .on_acknowledged = [&](const std::string&) { is_acknowledged = true; }});
  await("another client cannot connect", [&] { return other.is_ready(); });
  other.publish();
  await("another client cannot publish", [&] { return is_acknowledged; });
  return stored;
}

}  // namespace tanist::mqtt::sim
