#include "client/cli/invocation.hpp"

int main(int argc, char** argv) {
  using namespace tanist::cli;
  tanist::Program program("tanist", "Publish to, read from and inspect a Tanist cluster.",
                          "tanist pub sports Lakers && tanist history sports");
  for (const auto add :
       {add_pub,    add_sub,       add_history,  add_request, add_reply,  add_owners, add_strength,
        add_topics, add_topic,     add_durables, add_survey,  add_mirror, add_ring,   add_bridge,
        add_status, add_step_down, add_brokers,  add_upgrade, add_backup, add_bench,  add_keygen}) {
    add(program);
  }
  return program.run(argc, argv);
}
