#include <fcntl.h>
#include <unistd.h>

#include <latch>
#include <set>

#include "client/cli/input.hpp"
#include "client/cli/ring.hpp"
#include "client/cli/times.hpp"
#include "client/cli/topic_flags.hpp"
#include "coordination/base/units.hpp"

namespace tanist::cli {
namespace {

struct SubFlags : ReadingFlags {
  std::vector<std::string> topics;
  std::optional<std::uint64_t> count;
  std::optional<std::size_t> history;
  bool owners = false;
  bool caught_up = false;
  std::string ring;
  Detail detail;

  // Noted before the program puts /dev/null in its place, where every write would succeed.
  bool is_stdout_closed = ::fcntl(STDOUT_FILENO, F_GETFD) < 0;
};

/// Prints what arrives, up to `--count`. Called from the client's callbacks, on any of its threads.
class Printer {
 public:
  /// With `waits`, a message is done only once its reader has it: one that waited here would be
  /// stale, hide the lag, or be acknowledged and then lost.
  Printer(Invocation& invocation, const SubFlags& flags, bool waits)
      : invocation_(invocation), flags_(flags), waits_(waits) {}

  std::uint64_t printed() const { return printed_; }
  void open_gate() { gate_.count_down(); }

  /// Makes a callback of something that prints.
  auto serialized(auto print_it) {
    return [this, print_it](const auto&... event) mutable {
      gate_.wait();
      const std::lock_guard lock(mutex_);
      if (printed_ != flags_.count) print_it(event...);
    };
  }

  /// Says whether the reader has it.
  bool print_gap(const Gap& gap) {
    print(invocation_, gap);
    return flags_.durable && invocation_.output().drain();
  }

  /// Once, when the last of its `subscriptions` has.
  void note_caught_up(std::size_t subscriptions) {
    if (++caught_up_ < subscriptions || !flags_.caught_up) return;
    if (invocation_.flags().json) return invocation_.print(R"({"event":"caught_up"})");
    invocation_.output().drain();  // So that a terminal shows it after the history.
    notice("caught up");
  }

  void note_end(std::size_t subscriptions) {
    if (++ended_ == subscriptions) invocation_.stop().raise();
  }

  void print_window(const Window& window) {
    if (flags_.history) {
      invocation_.print(render(window, invocation_.flags().json, flags_.detail));
    } else {
      print(invocation_, window.back(), flags_.detail);
    }
    if (waits_ && invocation_.output().drain()) window.back().ack();
    if (++printed_ == flags_.count) invocation_.stop().raise();
  }

 private:
  Invocation& invocation_;
  const SubFlags& flags_;
  const bool waits_;
  std::latch gate_{1};  // Nothing is printed before every topic is subscribed.
  std::mutex mutex_;
  std::uint64_t printed_ = 0;
  std::size_t caught_up_ = 0;
  std::size_t ended_ = 0;
};

Result<Exit> run_on_ring(Invocation& invocation, const SubFlags& flags) {
  const Start start = flags.start.value_or(New{});
  if (!flags.topics.empty() || flags.history || flags.options.until || flags.caught_up ||
      flags.slow || flags.max_lag || flags.durable || flags.owners ||
      flags.options.isolation != Isolation::none || flags.detail.timestamps ||
      !std::holds_alternative<ViaLeader>(flags.options.read_from) ||
      std::holds_alternative<From>(start) || std::holds_alternative<Last>(start) ||
      std::holds_alternative<Since>(start)) {
    return fail(
        Errc::invalid,
        "--ring takes no TOPIC, and only --from oldest|key, --count and the flags for output");
  }
  const RingStart unless_key =
      std::holds_alternative<Oldest>(start) ? RingStart::oldest : RingStart::next;
  return print_ring(invocation, flags.ring,
                    std::holds_alternative<LastKey>(start) ? RingStart::last_key : unless_key,
                    flags.count, flags.detail);
}

Result<Exit> run(Invocation& invocation, const SubFlags& flags) {
  if (!flags.ring.empty()) return run_on_ring(invocation, flags);
  if (flags.topics.empty()) return fail(Errc::invalid, "TOPIC is required (see --help)");
  if (flags.durable && flags.is_stdout_closed)
    return fail(Errc::io, "stdout is closed, so --durable would confirm what nobody gets");
  const std::optional<Time>& until = flags.options.until;
  if (until && !flags.start && !flags.durable && age_of(*until) >= 0s)
    return fail(Errc::invalid, "--until is in the past, so it needs --since or --from");
  Result<SubscribeOptions> options = options_of(flags);
  TRY(options);
  options->history = flags.history.value_or(1);
  const Instant deadline = steady_now() + invocation.flags().timeout_or(std::chrono::years(100));
  invocation.run_until_stopped();

  Printer printer(invocation, flags, flags.durable || options->slow != Slow::lossless);
  const std::set topics(flags.topics.begin(), flags.topics.end());
  options->on_caught_up = printer.serialized([&] { printer.note_caught_up(topics.size()); });
  options->on_end = printer.serialized([&] { printer.note_end(topics.size()); });
  options->manual_gap_ack = true;  // One that is not printed must be told to the next run.
  options->on_deleted =
      printer.serialized([&](const std::string& topic) { print_deletion(invocation, topic); });
  options->on_rewind = printer.serialized(
      [&](const Rewind& rewind) { print(invocation, rewind, flags.durable.has_value()); });
  if (flags.owners)
    options->on_owner =
        printer.serialized([&](const OwnerChange& change) { print(invocation, change); });

  std::vector<Subscription> subscriptions;  // Callbacks use it, so it is closed before it goes.
  const auto close_all = [&] {
    for (Subscription& subscription : subscriptions) subscription.close();
  };
  try {
    for (const std::string& topic : topics) {
      RolePrinter roles(invocation, fmt::format("{} on {}", quote(options->durable), quote(topic)),
                        "nothing comes here");
      options->on_role =
          printer.serialized([roles](const RoleChange& change) mutable { roles.on(change); });
      options->on_gap = printer.serialized([&, own = subscriptions.size()](const Gap& gap) {
        if (printer.print_gap(gap)) subscriptions.at(own).ack(gap);
      });
      subscriptions.push_back(invocation.client().subscribe_windows(
          topic, *options,
          printer.serialized([&](const Window& window) { printer.print_window(window); })));
    }
  } catch (const Exception&) {
    printer.open_gate();
    close_all();
    throw;
  }
  if (invocation.flags().json) invocation.print(R"({"event":"subscribed"})");
  printer.open_gate();

  const bool stopped = flags.count == 0U || invocation.stop().wait_until(deadline);
  close_all();
  if (!stopped && until) {
    return fail(Errc::unreachable, "it had not come to --until within {}",
                format_duration(invocation.flags().timeout));
  }
  if (stopped || printer.printed() >= flags.count.value_or(0)) return Exit::done;
  return fail(Errc::unreachable, "{} of {} arrived within {}", printer.printed(), *flags.count,
              format_duration(invocation.flags().timeout));
}

}  // namespace

void add_sub(Command& program) {
  Command command = program.subcommand("sub", "Print the messages of topics as they come",
                                       "tanist sub 'sports/#' --last 5");
  const auto flags = std::make_shared<SubFlags>();
  command.list("TOPIC", "One or more topics. A level may be + for any one, or # for the rest",
               flags->topics);
  command.text("--ring", "NAME", "Read this ring in shared memory, in place of topics",
               flags->ring);
  command.number("--count", "Exit after this many messages, or windows", flags->count, 0,
                 INT64_MAX);
  command.number("--history", "Print windows: for each message, the last N on one line",
                 flags->history, 1, max_history);
  declare_reading(command, *flags, "printed");
  command.value("--until", "TIME", "Exit after the last message that is committed before this time",
                into(flags->options.until, parse_time_flag));
  command.toggle("--caught-up", "Tell when the history that it asked for has all come",
                 flags->caught_up);
  command.toggle("--owners", "Also tell when a topic changes hands, and why", flags->owners);
  command.choice("--isolation", "What each topic gets of its own (default none)",
                 flags->options.isolation,
                 {{"none", Isolation::none},
                  {"thread", Isolation::thread},
                  {"connection", Isolation::connection}});
  const Flag json = define(command, "Exit after this long in all (default: never)", flags, run);
  declare_detail(command, flags->detail, json);
}

}  // namespace tanist::cli
