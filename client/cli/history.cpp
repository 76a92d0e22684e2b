#include "client/cli/render.hpp"
#include "client/cli/times.hpp"
#include "client/cli/topic_flags.hpp"
#include "coordination/base/names.hpp"
#include "coordination/base/units.hpp"

namespace tanist::cli {
namespace {

struct HistoryFlags {
  std::string topic;
  std::optional<std::uint64_t> last;
  std::optional<Time> since;
  std::optional<Time> until;
  ReadFrom read_from;
  Detail detail;
};

/// `--last` counts back from `--until`, and only the leader knows which offset that is.
Start start_in(Invocation& invocation, const std::string& name, const HistoryFlags& flags) {
  const Start earliest = flags.since ? Start(Since{*flags.since}) : Oldest{};
  if (!flags.last) return earliest;
  if (!flags.since && !flags.until) return Last{*flags.last};
  const Subscription range = invocation.client().subscribe(
      name, {.start = earliest, .buffer_bytes = 1_KiB, .until = flags.until});
  const std::uint64_t end = range.live_offset();
  return From{std::max(range.start_offset(), end - std::min(end, *flags.last))};
}

Result<Exit> print_history(Invocation& invocation, const std::string& name,
                           const HistoryFlags& flags) {
  const auto timeout = invocation.flags().timeout_or(ClientOptions{}.timeout);
  std::uint64_t next = 0;
  std::uint64_t end = 0;
  const auto on_gap = [&](Gap gap) {
    next = gap.to;
    gap.to = std::min(gap.to, end);
    if (gap.from < gap.to) print(invocation, gap);
  };
  const auto on_deleted = [&](const std::string& topic) {
    if (std::exchange(end, 0) > 0) print_deletion(invocation, topic);
  };
  const auto on_rewind = [&](const Rewind& rewind) {
    // What follows that offset now is newer than the history that was asked for.
    if (rewind.to < end) print(invocation, rewind);
    end = std::min(end, rewind.to);
  };
  Subscription feed =
      invocation.client().subscribe(name, {.start = start_in(invocation, name, flags),
                                           .on_gap = on_gap,
                                           .on_deleted = on_deleted,
                                           .on_rewind = on_rewind,
                                           .until = flags.until,
                                           .read_from = flags.read_from});
  next = feed.start_offset();
  end = feed.live_offset();

  // In short waits, because the history may end in a gap rather than a message.
  for (Instant deadline = steady_now() + timeout; next < end && !invocation.stop().is_raised();) {
    if (const std::optional<Message> message = feed.next(50ms)) {
      if (message->offset() < end) print(invocation, *message, flags.detail);
      next = message->offset() + 1;
      deadline = steady_now() + timeout;
    } else if (!feed.is_open()) {
      break;
    } else if (next < end && steady_now() >= deadline) {
      return fail(Errc::unreachable, "the history stopped at offset {}: nothing came for {}", next,
                  format_duration(timeout));
    }
  }
  return Exit::done;
}

Result<Exit> run(Invocation& invocation, const HistoryFlags& flags) {
  TRY(check_pattern(flags.topic));
  if (flags.since && flags.until && *flags.since > *flags.until)
    return fail(Errc::invalid, "--since is later than --until");
  if (flags.since) notice_if_future(*flags.since, "there is nothing to print");
  if (!has_wildcard(flags.topic)) return print_history(invocation, flags.topic, flags);
  for (const TopicStatus& topic : invocation.client().topics()) {
    if (matches(flags.topic, topic.topic)) TRY(print_history(invocation, topic.topic, flags));
  }
  return Exit::done;
}

}  // namespace

void add_history(Command& program) {
  Command command = program.subcommand("history", "Print what a topic keeps, then exit",
                                       "tanist history sports --last 10");
  const auto flags = std::make_shared<HistoryFlags>();
  command.text("TOPIC", "", "The topic; with + or #, each that matches in turn", flags->topic)
      .required();
  command.number("--last", "Only the last N messages", flags->last, 0, INT64_MAX);
  command.value("--since", "TIME",
                "Only from this time on: '2026-12-27 14:00', 14:00, or 10m for that long ago",
                into(flags->since, parse_time_flag));
  command.value("--until", "TIME", "Only before this time", into(flags->until, parse_time_flag));
  declare_read_from(command, flags->read_from);
  const Flag json = define(command, waits_for_cluster, flags, run);
  declare_detail(command, flags->detail, json);
}

}  // namespace tanist::cli
