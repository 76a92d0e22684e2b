#include "coordination/base/command_line.hpp"
#include "tests/mqtt/sim/random_run.hpp"

int main(int argc, char** argv) {
  using namespace tanist;
  Program program("tanist-mqtt-sim", "Run the MQTT gateway's core under random faults, from seeds.",
                  "tanist-mqtt-sim --first 1 --seeds 5000");
  std::uint64_t first = 1;
  std::uint64_t seeds = 1000;
  program.number("--first", "The first seed (default 1)", first, 0, INT64_MAX);
  program.number("--seeds", "How many to run (default 1000)", seeds, 1, INT64_MAX);
  program.on_run([&] {
    mqtt::sim::RunSummary total;
    for (std::uint64_t seed = first; seed - first < seeds; ++seed) {
      try {
        const mqtt::sim::RunSummary summary = mqtt::sim::run_seed(seed);
        total.messages += summary.messages;
        total.connections += summary.connections;
        total.restarts += summary.restarts;
        total.trimmed_records += summary.trimmed_records;
      } catch (const std::exception& error) {
        notice(fmt::format("seed {}: {}", seed, error.what()));
        return Exit::failed;
      }
    }
    fmt::print("{} seeds passed; {} messages, {} connections, {} restarts, {} records trimmed\n",
               seeds, total.messages, total.connections, total.restarts, total.trimmed_records);
    return Exit::done;
  });
  return program.run(argc, argv);
}
