#include "client/cli/ring.hpp"

#include "coordination/base/units.hpp"

namespace tanist::cli {
namespace {

/// A ring cannot wake on a stop, so it is looked at this often.
constexpr std::chrono::milliseconds poll_interval{100};

struct Opened {
  RingReader reader;
  bool expects_first;  // It waited for the ring, and is told if it misses the beginning.
};

/// Waits for its writer to make it, if need be.
std::optional<Opened> await_ring(Invocation& invocation, const std::string& name, RingStart start,
                                 Instant deadline) {
  for (bool has_waited = false; steady_now() < deadline; has_waited = true) {
    try {
      const bool expects_first = has_waited && start != RingStart::last_key;
      return Opened{RingReader(name, expects_first ? RingStart::oldest : start), expects_first};
    } catch (const Exception& error) {
      if (error.kind() != Exception::Kind::unreachable) throw;
      if (!has_waited) notice(fmt::format("{} yet; waiting for its writer", error.what()));
    }
    if (invocation.stop().wait_until(std::min(deadline, steady_now() + poll_interval))) break;
  }
  return std::nullopt;
}

std::optional<RingMessage> next_of(RingReader& reader, Instant deadline) {
  try {
    return reader.next(std::min(poll_interval, in_milliseconds(deadline - steady_now())));
  } catch (const Exception& error) {
    throw Exception(Exception::Kind::rejected, error.what());  // A removal is no stop of ours.
  }
}

void print_break(Invocation& invocation, const std::string& ring, const RingMessage& next) {
  if (invocation.flags().json) {
    return invocation.print(render({{"event", "break"},
                                    {"topic", ring},
                                    {"offset", next.number},
                                    {"lost", next.lost},
                                    {"undone", next.undone}}));
  }
  notice(
      fmt::format("before message {} of {}, its writer's source lost {} messages and took back {}",
                  next.number, quote(ring), next.lost, next.undone));
}

Json json_of(const RingStatus& ring) {
  const RingContents contents = ring.contents.value_or(RingContents{});
  const auto if_read = [&](std::uint64_t value) { return ring.contents ? Json(value) : Json(); };
  return {{"ring", ring.name},
          {"owner", ring.owner},
          {"mode", fmt::format("{:04o}", ring.mode)},
          {"file_bytes", ring.file_bytes},
          {"writer_pid", or_null(ring.writer_pid)},
          {"capacity_bytes", if_read(contents.capacity_bytes)},
          {"used_bytes", if_read(contents.used_bytes)},
          {"messages", if_read(contents.next_number - contents.first_number)},
          {"first_number", if_read(contents.first_number)},
          {"next_number", if_read(contents.next_number)},
          {"lost", if_read(contents.lost)},
          {"undone", if_read(contents.undone)},
          {"problem", ring.contents ? Json() : Json(ring.problem)}};
}

std::vector<std::string> row_of(const RingStatus& ring) {
  std::vector<std::string> row{ring.name, ring.owner, fmt::format("{:04o}", ring.mode),
                               ring.writer_pid ? std::to_string(*ring.writer_pid) : "-"};
  if (const std::optional<RingContents>& held = ring.contents) {
    row.insert(row.end(), {format_size(held->capacity_bytes),
                           fmt::format("{}%", held->used_bytes * 100 / held->capacity_bytes),
                           std::to_string(held->next_number - held->first_number),
                           std::to_string(held->next_number), std::to_string(held->lost)});
  }
  return row;
}

Exit print_rings(Invocation& invocation) {
  const std::vector<RingStatus> rings = list_rings();
  if (invocation.flags().json) {
    for (const RingStatus& ring : rings) invocation.print(render(json_of(ring)));
    return Exit::done;
  }
  Table rows{{"RING", "OWNER", "MODE", "WRITER", "SIZE", "USED", "MESSAGES", "WRITTEN", "LOST"}};
  for (const RingStatus& ring : rings) {
    rows.push_back(row_of(ring));
    rows.back().resize(rows.front().size(), "?");
    if (!ring.contents) notice(ring.problem);
  }
  if (!rings.empty()) invocation.print(render_table(rows));
  return Exit::done;
}

}  // namespace

Flag declare_ring_to_write(Command& command, RingFlags& flags) {
  const Flag ring =
      command.text("--ring", "NAME", "Write to this ring in shared memory", flags.name);
  command
      .size("--ring-size", "Its capacity if it is new: a power of two",
            flags.options.capacity_bytes, 64_KiB, 16 * 1024_MiB)
      .needs(ring);
  command
      .toggle("--ring-group", "If it is new, let this user's group open it too",
              flags.options.share_with_group)
      .needs(ring);
  return ring;
}

Result<Exit> print_ring(Invocation& invocation, const std::string& name, RingStart start,
                        std::optional<std::uint64_t> count, const Detail& detail) {
  const Instant deadline = steady_now() + invocation.flags().timeout_or(std::chrono::years(100));
  std::optional<Opened> ring = await_ring(invocation, name, start, deadline);
  if (ring && invocation.flags().json) invocation.print(R"({"event":"subscribed"})");
  std::uint64_t printed = 0;
  while (ring && printed != count && !invocation.stop().is_raised() && steady_now() < deadline) {
    const std::optional<RingMessage> message = next_of(ring->reader, deadline);
    if (!message) continue;
    const std::uint64_t missed =
        printed == 0 && ring->expects_first ? message->number : message->missed;
    if (missed > 0)
      print(invocation, Gap{name, message->number - missed, message->number, GapCause::slow});
    if (message->lost > 0 || message->undone > 0) print_break(invocation, name, *message);
    print(invocation, name, *message, detail);
    ++printed;
  }
  if (invocation.stop().is_raised() || (ring && printed >= count.value_or(0))) return Exit::done;
  return fail(Errc::unreachable, "{} within {}",
              ring ? fmt::format("{} of {} arrived", printed, *count) : "the ring was not made",
              format_duration(invocation.flags().timeout));
}

void add_ring(Command& program) {
  Command ring = program.subcommand(
      "ring", "List this host's rings in shared memory, or delete one", "tanist ring list");
  Command list = ring.subcommand("list", "Show each ring's writer, size and messages",
                                 "tanist ring list --json");
  define(list, "Not used", print_rings);

  Command erase = ring.subcommand("delete", "Free its memory once its last user has gone",
                                  "tanist ring delete frames");
  const auto name = std::make_shared<std::string>();
  erase.text("NAME", "", "The ring", *name).required();
  define(erase, "Not used", [name](Invocation&) {
    if (!remove_ring(*name)) notice("there was no ring " + quote(*name));
    return Exit::done;
  });
}

}  // namespace tanist::cli
