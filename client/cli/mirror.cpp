#include "client/cli/input.hpp"
#include "client/cli/ring.hpp"

namespace tanist::cli {
namespace {

struct MirrorFlags {
  std::string topic;
  RingFlags ring;
  Start from;
};

Exit run(Invocation& invocation, const MirrorFlags& flags) {
  invocation.run_until_stopped();
  RingWriter ring(flags.ring.name, flags.ring.options);
  const Subscription feed = invocation.client().subscribe(
      flags.topic, {.start = flags.from, .on_gap = [&](const Gap& gap) { print(invocation, gap); }},
      [&, has_failed = false](const Message& message) mutable {
        // Its readers could not be told of a hole, so a message that does not fit ends the mirror.
        if (std::exchange(has_failed, true)) return;
        ring.write(message.payload(), message.is_key());
        has_failed = false;
      });
  if (invocation.flags().json) invocation.print(R"({"event":"ready"})");
  invocation.stop().wait_until();
  return Exit::done;
}

}  // namespace

void add_mirror(Command& program) {
  Command command =
      program.subcommand("mirror", "Copy a topic into a ring, for many readers on this host",
                         "tanist mirror camera --ring frames");
  const auto flags = std::make_shared<MirrorFlags>();
  command.text("TOPIC", "", "The topic; it may have wildcards", flags->topic).required();
  declare_ring_to_write(command, flags->ring).required();
  command.value("--from", "oldest|key|OFFSET", "Start there", into(flags->from, parse_from));
  define(command, waits_for_cluster,
         [flags](Invocation& invocation) { return run(invocation, *flags); });
}

}  // namespace tanist::cli
