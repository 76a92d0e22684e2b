#pragma once

#include <spdlog/common.h>

#include "broker/node/stats.hpp"

// The broker's lines on stderr, as text or as JSON, within a rate limit. Any thread.
namespace tanist::monitoring {

enum class LogFormat { text, json };
Result<LogFormat> parse_log_format(std::string_view text);

/// Each has a rate limit of its own, so a flood about one hides nothing about another.
enum class Subject : std::uint8_t { broker, replication, peer, handover, client };
constexpr Subject last_of(Subject) { return Subject::client; }

/// Comes first. From here on, what is logged through spdlog is of the subject `broker`.
void start_logging(LogFormat format, BrokerId self);

/// `numbers` are further fields for JSON.
void log(Subject subject, spdlog::level::level_enum level, std::string_view message,
         std::initializer_list<std::pair<const char*, std::uint64_t>> numbers = {});
void log(const node::HandedOver& event);

/// Says how many lines were left out, if any were and it has not said so lately. Call it often.
void log_omissions();

/// For a program that is about to end: says so at once, and waits up to a second for stderr. False
/// if that is blocked.
bool finish_logging();

std::uint64_t omitted_log_lines();

}  // namespace tanist::monitoring
