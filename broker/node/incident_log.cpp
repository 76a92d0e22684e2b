#include "broker/node/incident_log.hpp"

namespace tanist::node {
namespace {

/// A shorter lack is an ordinary election or reconnection.
constexpr Duration shortest_incident = 500ms;
constexpr std::size_t max_past_incidents = 64;

}  // namespace

void IncidentLog::observe(Incident::Kind kind, bool is_well, BrokerId broker) {
  Watch& watch = watches_[{kind, broker}];
  if (!is_well) {
    if (!watch.since) watch = {watch.has_been_well, now_, wall_time_};
    return;
  }
  if (const std::optional<Incident> incident = incident_of({kind, broker}, watch)) {
    if (past_.size() == max_past_incidents) past_.pop_front();
    past_.emplace_back(*incident).is_over = true;
  }
  watch = {.has_been_well = true};
}

std::optional<Incident> IncidentLog::incident_of(Subject subject, const Watch& watch) const {
  if (!watch.has_been_well || !watch.since || now_ - *watch.since < shortest_incident)
    return std::nullopt;
  return Incident{subject.first, subject.second, watch.began, now_ - *watch.since};
}

Duration IncidentLog::lacked_for(Incident::Kind kind) const {
  const auto watch = watches_.find({kind, BrokerId{}});
  return watch == watches_.end() ? Duration() : now_ - watch->second.since.value_or(now_);
}

std::vector<Incident> IncidentLog::all() const {
  std::vector<Incident> incidents(past_.begin(), past_.end());
  for (const auto& [subject, watch] : watches_) {
    if (const auto incident = incident_of(subject, watch)) incidents.push_back(*incident);
  }
  return incidents;
}

}  // namespace tanist::node
