#include "client/cli/topic_flags.hpp"

#include "client/cli/input.hpp"
#include "client/cli/times.hpp"

namespace tanist::cli {
namespace {

Result<ReadFrom> parse_read_from(std::string_view text) {
  if (text == "leader") return {ViaLeader{}};
  if (text == "any") return {ViaAny{}};
  if (const auto id = parse_count(text); id && *id >= 1 && *id <= highest_broker_id)
    return {ViaBroker{static_cast<std::uint32_t>(*id)}};
  return fail(Errc::invalid, "{} is not 'leader', 'any' or a broker's id, from 1 to {}",
              quote(text), highest_broker_id);
}

}  // namespace

std::vector<Flag> declare_claim(Command& command, ClaimFlags& flags) {
  PublisherOptions& options = flags.options;
  command.toggle("--key", "Make each a key message, at which a subscriber can start",
                 flags.each.is_key);
  return {
      declare_headers(command, flags.each.headers),
      command.number("--strength", "The strongest live publisher owns the topic (default 0)",
                     options.strength, INT32_MIN, INT32_MAX),
      command.toggle("--shared", "Let all publishers through, if all ask for it", options.shared),
      command.toggle("--relay", "Pass messages on at once, and never store them", options.relay),
      command.duration("--lease", "Silence after which a standby takes over", flags.lease, 100ms,
                       30s),
      command.duration("--deadline", "Time without a message after which a standby takes over",
                       flags.deadline, 10ms, 24h),
      command.choice("--ack", "With none, never wait for the cluster, and count what is dropped",
                     options.ack, {{"committed", Ack::committed}, {"none", Ack::none}}),
  };
}

PublisherOptions options_of(const ClaimFlags& flags, const CommonFlags& common) {
  PublisherOptions options = flags.options;
  options.lease = in_milliseconds(flags.lease);
  if (flags.deadline != Duration::zero()) options.deadline = in_milliseconds(flags.deadline);
  options.timeout = common.timeout_or(options.timeout);
  options.linger = std::min(options.linger, options.timeout);
  return options;
}

void declare_start(Command& command, std::optional<Start>& start) {
  const Flag last = command.value("--last", "N", "Start with the last N messages",
                                  [&start](const std::string& text) -> Result<> {
                                    const Result<std::uint64_t> count = parse_count(text);
                                    TRY(count);
                                    start = Last{*count};
                                    return {};
                                  });
  const Flag from =
      command.value("--from", "oldest|new|key|OFFSET", "Start there", into(start, parse_from))
          .excludes(last);
  const auto store_since = [&start](const std::string& text) -> Result<> {
    const Result<Time> time = parse_time_flag(text);
    TRY(time);
    start = Since{*time};
    return {};
  };
  command
      .value("--since", "TIME",
             "Start at this time: '2026-12-27 14:00', 14:00, or 10m for that long ago", store_since)
      .excludes(last)
      .excludes(from);
}

void declare_read_from(Command& command, ReadFrom& read_from) {
  command.value("--read-from", "leader|any|ID",
                "The broker that serves it; any is the least busy (default leader)",
                into(read_from, parse_read_from));
}

void declare_reading(Command& command, ReadingFlags& flags, const std::string& handled) {
  declare_start(command, flags.start);
  declare_read_from(command, flags.options.read_from);
  command.choice(
      "--slow", "If it falls behind: get all, skip to the newest, or exit (default lossless)",
      flags.slow, {{"lossless", Slow::lossless}, {"latest", Slow::latest}, {"fail", Slow::fail}});
  command.number("--max-lag", "For --slow fail, in messages (default 10000)", flags.max_lag, 1,
                 INT64_MAX);
  const Flag durable = command.text(
      "--durable", "NAME", fmt::format("Resume after what was last {} under this name", handled),
      flags.durable);
  command
      .duration("--lease", "Silence after which another of that name takes over", flags.lease,
                100ms, 30s)
      .needs(durable);
  command
      .toggle("--hold", "Never trim what it has not acknowledged; reject publishers instead",
              flags.options.hold)
      .needs(durable);
}

Result<SubscribeOptions> options_of(const ReadingFlags& flags) {
  SubscribeOptions options = flags.options;
  options.slow = flags.slow.value_or(flags.max_lag ? Slow::fail : Slow::lossless);
  if (flags.max_lag && options.slow != Slow::fail)
    return fail(Errc::invalid, "--max-lag is only for --slow fail");
  if (flags.durable == "") return fail(Errc::invalid, "the durable name is empty");
  if (flags.durable && !std::holds_alternative<ViaLeader>(options.read_from))
    return fail(Errc::invalid, "--durable needs --read-from leader, which keeps its position");
  options.start = flags.start.value_or(New{});
  if (const auto* since = std::get_if<Since>(&options.start)) {
    notice_if_future(since->time, flags.durable
                                      ? "a new durable subscription starts at the next new message"
                                      : "nothing comes until then");
  }
  options.max_lag = flags.max_lag.value_or(options.max_lag);
  options.durable = flags.durable.value_or("");
  options.manual_ack = true;
  options.lease = in_milliseconds(flags.lease);
  return options;
}

}  // namespace tanist::cli
