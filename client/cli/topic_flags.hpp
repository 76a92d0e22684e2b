#pragma once

#include "client/cli/invocation.hpp"

// The flags that `pub` and `sub` have in common with other commands.
namespace tanist::cli {

/// How a topic is claimed, and what goes with each message.
struct ClaimFlags {
  PublisherOptions options;
  MessageOptions each;
  Duration lease = options.lease;
  Duration deadline{};
};

/// Returns those that only a topic has, and a ring has not.
std::vector<Flag> declare_claim(Command& command, ClaimFlags& flags);
PublisherOptions options_of(const ClaimFlags& flags, const CommonFlags& common);

/// `--last`, `--from` and `--since`, of which one may be given.
void declare_start(Command& command, std::optional<Start>& start);

void declare_read_from(Command& command, ReadFrom& read_from);

/// Where a subscriber starts, and how it keeps up.
struct ReadingFlags {
  std::optional<Start> start;
  std::optional<Slow> slow;
  std::optional<std::uint64_t> max_lag;
  std::optional<std::string> durable;
  SubscribeOptions options;
  Duration lease = options.lease;
};

/// `handled` is what has become of a message that a durable subscriber acknowledges.
void declare_reading(Command& command, ReadingFlags& flags, const std::string& handled);

/// The caller acknowledges each message itself.
Result<SubscribeOptions> options_of(const ReadingFlags& flags);

}  // namespace tanist::cli
