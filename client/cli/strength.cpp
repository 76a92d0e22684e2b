#include "client/cli/invocation.hpp"

namespace tanist::cli {
namespace {

struct StrengthFlags {
  std::string topic;
  std::string publisher;
  std::int32_t strength = 0;
};

}  // namespace

void add_strength(Command& program) {
  Command command = program.subcommand("strength", "Change the strength of a running publisher",
                                       "tanist strength sports backup 20");
  const auto flags = std::make_shared<StrengthFlags>();
  command.text("TOPIC", "", "The topic", flags->topic).required();
  command.text("PUBLISHER", "", "Its name, as 'tanist owners' shows it", flags->publisher)
      .required();
  command.number("STRENGTH", "The new strength", flags->strength, INT32_MIN, INT32_MAX).required();
  define(command, waits_for_cluster, [flags](Invocation& invocation) {
    invocation.client().set_strength(flags->topic, flags->publisher, flags->strength);
    return Exit::done;
  });
}

}  // namespace tanist::cli
