#include "client/cli/input.hpp"
#include "client/cli/ring.hpp"
#include "client/cli/topic_flags.hpp"

namespace tanist::cli {
namespace {

struct MirrorFlags {
  std::string topic;
  RingFlags ring;
  Start from;
  ReadFrom read_from;
};

Result<Exit> run(Invocation& invocation, const MirrorFlags& flags) {
  invocation.run_until_stopped();
  RingWriter ring(flags.ring.name, flags.ring.options);
  std::optional<std::uint64_t> too_large;
  Subscription feed = invocation.client().subscribe(
      flags.topic,
      {.start = flags.from,
       .on_gap =
           [&](const Gap& gap) {
             ring.note_lost(gap.to - gap.from);
             print(invocation, gap);
           },
       .on_deleted = [&](const std::string& topic) { print_deletion(invocation, topic); },
       .on_rewind =
           [&](const Rewind& rewind) {
             ring.note_undone(rewind.from - std::min(rewind.from, rewind.to));
             print(invocation, rewind);
           },
       .read_from = flags.read_from},
      [&](const Message& message) {
        if (too_large) return;
        if (message.payload().size() <= ring.max_message_bytes()) {
          ring.write(message.payload(), message.is_key());
          return;
        }
        // A reader of Tanist 0.1 would not learn of the hole, so this ends the mirror.
        too_large = message.offset();
        invocation.stop().raise();
      });
  invocation.say_ready();
  invocation.stop().wait_until();
  feed.close();
  if (!too_large) return Exit::done;
  return fail(Errc::refused,
              "the message at offset {} is larger than {}, the most for this ring; 'tanist "
              "ring delete' it, and give a larger --ring-size",
              *too_large, format_size(ring.max_message_bytes()));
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
  declare_read_from(command, flags->read_from);
  define(command, waits_for_cluster, flags, run);
}

}  // namespace tanist::cli
