// The MQTT gateway beside Mosquitto.
#include "coordination/base/command_line.hpp"
#include "tests/bench/peers/mqtt/works.hpp"
#include "tests/bench/peers/waiting.hpp"

namespace tanist::bench {
namespace {

void declare_rate(Command command, RateSettings& settings) {
  command.number("--rounds", "Report the median of so many (default 5)", settings.rounds, 1, 99);
  command.duration("--for", "How long each run counts messages", settings.duration, 100ms, 1min);
  command.choice("--client", "Our own, which is the default, or Mosquitto's", settings.library,
                 {{"batching", Library::batching}, {"libmosquitto", Library::libmosquitto}});
  command.number("--publishers", "How many (default 100)", settings.publishers, 1, 5000);
  command.number("--qos", "Of the publishers and the subscriber (default 1)", settings.qos, 0, 2);
  command.number("--window", "What a publisher has in flight, or sends in its turn (default 20)",
                 settings.window, 1, 256);
  command.toggle("--persistent", "With sessions that outlive a connection", settings.persistent);
  command.toggle("--relay", "The gateway relays the topics", settings.relay);
  command.toggle("--only-tanist", "Leave Mosquitto out", settings.only_tanist);
  command.on_run([&settings] {
    if (settings.relay && settings.qos != 0)
      return report(fail(Errc::invalid, "--relay needs --qos 0"));
    measure_rate(settings);
    return Exit::done;
  });
}

void declare_devices(Command command, DeviceSettings& settings) {
  command.number("--rounds", "Report the median of so many (default 5)", settings.rounds, 1, 99);
  command.number("--devices", "How many (default 10000)", settings.devices, 1, 19'000);
  command.toggle("--subscribe", "Each subscribes to a topic of its own too", settings.subscribe);
  command.on_run([&settings] {
    measure_devices(settings);
    return Exit::done;
  });
}

}  // namespace
}  // namespace tanist::bench

int main(int argc, char** argv) {
  using namespace tanist;
  bench::stop_signal();
  raise_descriptor_limit();
  Program program("tanist-mqtt-bench", "Measure the MQTT gateway beside Mosquitto.",
                  "tanist-mqtt-bench rate --qos 1");
  bench::RateSettings rate;
  bench::declare_rate(program.subcommand("rate", "Flood one subscriber from many publishers.",
                                         "tanist-mqtt-bench rate --qos 0 --relay"),
                      rate);
  bench::DeviceSettings devices;
  bench::declare_devices(program.subcommand("devices", "Connect many devices, and kill the leader.",
                                            "tanist-mqtt-bench devices"),
                         devices);
  return program.run(argc, argv);
}
