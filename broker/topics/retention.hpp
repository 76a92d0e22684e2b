#pragma once

#include "broker/topics/ages.hpp"
#include "broker/topics/limits.hpp"
#include "broker/topics/state.hpp"

namespace tanist::topics {

/// Whether the topics together keep more than the disk budget, or the index in memory, allows.
bool is_over_budget(const State& state, const Limits& limits, std::size_t history_bytes);

/// What the topics must let go of: first by their own limits, and then, if together they are over
/// budget, the largest down to one level, so that a busy topic never pushes out a quiet one.
std::vector<Trim> plan_trims(const State& state, const Limits& limits, std::size_t history_bytes,
                             const Ages& ages);

}  // namespace tanist::topics
