#pragma once

#include <deque>
#include <map>

#include "broker/node/stats.hpp"

namespace tanist::node {

/// Remembers when a broker lacked a leader, ZooKeeper or a peer, and for how long. What it has
/// lacked ever since its start is no incident, since it cannot know when that began.
class IncidentLog {
 public:
  /// `now` goes on during a stall.
  void set_time(Instant now, WallTime wall_time) {
    now_ = now;
    wall_time_ = wall_time;
  }
  void observe(Incident::Kind kind, bool is_well, BrokerId broker = {});

  /// Zero while it is well.
  Duration lacked_for(Incident::Kind kind) const;

  /// The latest that are over, and those that are not.
  std::vector<Incident> all() const;

 private:
  struct Watch {
    bool has_been_well = false;
    std::optional<Instant> since{};
    WallTime began{};
  };
  using Subject = std::pair<Incident::Kind, BrokerId>;

  std::optional<Incident> incident_of(Subject subject, const Watch& watch) const;

  Instant now_{};
  WallTime wall_time_;
  std::map<Subject, Watch> watches_;
  std::deque<Incident> past_;
};

}  // namespace tanist::node
