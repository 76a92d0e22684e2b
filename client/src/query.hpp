#pragma once

#include "client/src/runtime.hpp"

namespace tanist::client {

/// Asks the leader, again after any failover, and waits for its answer.
wire::Report ask(Runtime& runtime, wire::Question question);

template <class Report>
Report ask_for(Runtime& runtime, wire::Question question) {
  wire::Report report = ask(runtime, std::move(question));
  if (auto* wanted = std::get_if<Report>(&report)) return std::move(*wanted);
  throw Exception(Exception::Kind::rejected, "the leader answered another question");
}

}  // namespace tanist::client
