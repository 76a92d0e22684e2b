#include <latch>
#include <set>

#include "client/cli/invocation.hpp"
#include "client/cli/render.hpp"
#include "coordination/base/text.hpp"
#include "coordination/base/units.hpp"

namespace tanist::cli {
namespace {

struct SubFlags {
  std::vector<std::string> topics;
  std::optional<std::uint64_t> count;
  std::optional<std::size_t> history;
  std::optional<std::uint64_t> last;
  Start from;
  Detail detail;
};

Result<Start> parse_from(std::string_view text) {
  if (text == "oldest") return {Oldest{}};
  if (const auto offset = parse_count(text)) return {From{*offset}};
  return fail(Errc::invalid, "{} is neither 'oldest' nor an offset", quote(text));
}

/// Prints what arrives, up to `--count`. Called from the client's callbacks.
class Printer {
 public:
  Printer(Invocation& invocation, const SubFlags& flags) : invocation_(invocation), flags_(flags) {}

  std::uint64_t printed() const { return printed_; }
  void open_gate() { gate_.count_down(); }

  void on(const Window& window) {
    gate_.wait();
    if (printed_ == flags_.count) return;
    const bool json = invocation_.flags().json;
    if (flags_.history) {
      invocation_.print(render(window, json, flags_.detail));
    } else {
      print(invocation_, window.back(), flags_.detail);
    }
    if (++printed_ == flags_.count) invocation_.stop().raise();
  }

  void on(const Gap& gap) {
    gate_.wait();
    print(invocation_, gap);
  }

  void on_deleted(const std::string& topic) {
    gate_.wait();
    print_deletion(invocation_, topic);
  }

 private:
  Invocation& invocation_;
  const SubFlags& flags_;
  std::latch gate_{1};  // Nothing is printed before every topic is subscribed.
  std::uint64_t printed_ = 0;
};

Exit run(Invocation& invocation, const SubFlags& flags) {
  if (flags.detail.timestamps && !invocation.flags().json)
    return report({Errc::invalid, "--timestamps needs --json"});
  const Instant deadline = steady_now() + invocation.flags().timeout_or(std::chrono::years(100));
  invocation.run_until_stopped();
  Printer printer(invocation, flags);
  const SubscribeOptions options{
      .start = flags.last ? Last{*flags.last} : flags.from,
      .history = flags.history.value_or(1),
      .on_gap = [&](const Gap& gap) { printer.on(gap); },
      .on_deleted = [&](const std::string& topic) { printer.on_deleted(topic); }};

  std::vector<Subscription> subscriptions;
  try {
    for (const std::string& topic : std::set(flags.topics.begin(), flags.topics.end())) {
      subscriptions.push_back(invocation.client().subscribe_windows(
          topic, options, [&](const Window& window) { printer.on(window); }));
    }
  } catch (const Exception&) {
    printer.open_gate();
    throw;
  }
  if (invocation.flags().json) invocation.print(R"({"event":"subscribed"})");
  printer.open_gate();

  const bool stopped = flags.count == 0U || invocation.stop().wait_until(deadline);
  subscriptions.clear();
  if (stopped || printer.printed() >= flags.count.value_or(0)) return Exit::done;
  return report(fail(Errc::unreachable, "{} of {} arrived within {}", printer.printed(),
                     *flags.count, format_duration(invocation.flags().timeout)));
}

}  // namespace

void add_sub(Command& program) {
  Command command = program.subcommand("sub", "Print the messages of topics as they come",
                                       "tanist sub sports --last 5");
  const auto flags = std::make_shared<SubFlags>();
  command.list("TOPIC", "One or more topics", flags->topics).required();
  command.number("--count", "Exit after this many messages, or windows", flags->count, 0,
                 INT64_MAX);
  command.number("--history", "Print windows: for each message, the last N on one line",
                 flags->history, 1, max_history);
  const Flag last =
      command.number("--last", "Start with the last N messages", flags->last, 0, INT64_MAX);
  command.value("--from", "oldest|OFFSET", "Start there", into(flags->from, parse_from))
      .excludes(last);
  command.value("--head", "SIZE", "Print only the beginning of each payload",
                into(flags->detail.head, parse_size));
  command.toggle("--timestamps", "With --json, add when each was sent and received",
                 flags->detail.timestamps);
  define(command, "Exit after this long in all (default: never)",
         [flags](Invocation& invocation) { return run(invocation, *flags); });
}

}  // namespace tanist::cli
