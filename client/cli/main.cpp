#include "client/cli/invocation.hpp"

int main(int argc, char** argv) {
  using namespace tanist::cli;
  tanist::Program program("tanist", "Publish to, read from and inspect a Tanist cluster.",
                          "tanist pub sports Lakers && tanist history sports");

  // A worker's command is kept from the parser, which would take some words for lists.
  std::optional<std::vector<std::string>> command;
  char** dashes = std::find(argv, argv + argc, std::string_view("--"));
  if (dashes != argv + argc && argv[1] == std::string_view("work")) {
    command.emplace(dashes + 1, argv + argc);
    argc = static_cast<int>(dashes - argv);
  }
  for (const auto add : {add_pub, add_sub, add_history, add_request, add_reply}) add(program);
  add_work(program, std::move(command));
  for (const auto add :
       {add_groups, add_owners, add_strength, add_topics, add_topic, add_durables, add_survey,
        add_mirror, add_ring, add_bridge, add_mqtt, add_status, add_step_down, add_brokers,
        add_upgrade, add_backup, add_bench, add_keygen}) {
    add(program);
  }
  return program.run(argc, argv);
}
