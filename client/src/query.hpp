#pragma once

#include "client/src/runtime.hpp"

// Calls that wait for one answer. Each is sent again after any failover.
namespace tanist::client {

/// The leader may take `extra` longer over this one than over any other.
wire::Report ask(Runtime& runtime, wire::Question question, Duration extra = {});

template <class Report>
Report ask_for(Runtime& runtime, wire::Question question, Duration extra = {}) {
  wire::Report report = ask(runtime, std::move(question), extra);
  if (auto* wanted = std::get_if<Report>(&report)) return std::move(*wanted);
  throw Exception(Exception::Kind::rejected, "the leader answered another question");
}

Message request(Runtime& runtime, const std::string& topic, std::string_view payload,
                const RequestOptions& options);

}  // namespace tanist::client
