#include "coordination/base/command_line.hpp"
#include "tests/sim/checker.hpp"
#include "tests/sim/random_run.hpp"

int main(int argc, char** argv) {
  using namespace tanist;
  Program program("tanist-sim", "Run the real cores under random faults, from seeds.",
                  "tanist-sim --first 1 --seeds 20000");
  std::uint64_t first = 1;
  std::uint64_t seeds = 1000;
  bool trace = false;
  bool stop_at_first = false;
  program.number("--first", "The first seed (default 1)", first, 0, INT64_MAX);
  program.number("--seeds", "How many to run (default 1000)", seeds, 1, INT64_MAX);
  program.toggle("--trace", "Print faults and elections", trace);
  program.toggle("--fail-fast", "Stop at the first seed that fails", stop_at_first);
  sim::Load load = sim::Load::everything;
  program.choice("--load", "What the clients do (default everything)", load,
                 {{"everything", sim::Load::everything},
                  {"jobs", sim::Load::jobs},
                  {"live", sim::Load::live}});
  program.on_run([&] {
    sim::RunSummary total;
    std::uint64_t failed = 0;
    for (std::uint64_t seed = first; seed - first < seeds; ++seed) {
      try {
        const sim::RunSummary summary = sim::run_seed(seed, trace, load);
        total.messages += summary.messages;
        total.jobs += summary.jobs;
        total.relayed += summary.relayed;
        total.installs += summary.installs;
        total.changes += summary.changes;
        total.epochs += summary.epochs;
      } catch (const std::exception& error) {
        notice(fmt::format("seed {}: {:.200}", seed, error.what()));
        ++failed;
        if (stop_at_first) return Exit::failed;
      }
    }
    fmt::print(
        "{} seeds, {} failed; {} messages committed, {} relayed, {} jobs settled, {} elections, {} "
        "checkpoints sent, {} changes of members or level\n",
        seeds, failed, total.messages, total.relayed, total.jobs, total.epochs, total.installs,
        total.changes);
    return failed == 0 ? Exit::done : Exit::failed;
  });
  return program.run(argc, argv);
}
