#pragma once

#include "broker/history/time_search.hpp"
#include "coordination/base/names.hpp"

namespace tanist::history {

/// Turns the times and the entries that a request names into offsets, in every topic that its
/// pattern matches. That may take many reads, so it is done a part at a time, before the request is
/// served.
class Seek {
 public:
  struct Targets {
    std::optional<Timestamp> since{};
    std::optional<Timestamp> until{};
    std::optional<Index> fork{};
    std::optional<Index> since_entry{};  // In place of `since`.
  };

  /// As a pattern, it stands also for the topics that `#` does not match.
  static constexpr const char* every_topic = "##";

  Seek() = default;
  Seek(std::string pattern, Targets targets) : pattern_(std::move(pattern)), targets_(targets) {}

  /// The time or the entry that `start` names, if it names one.
  static Targets targets_of(wire::Start start);

  bool is_wide() const { return has_wildcard(pattern_); }
  bool has_targets() const {
    return targets_.since || targets_.since_entry || targets_.until || targets_.fork;
  }

  /// Returns whether it is done. If not, call it again: if it is waiting, when a task has ended.
  bool advance(Store& store, Timestamp now);
  bool is_waiting() const { return is_waiting_; }

  // Once it is done. A topic that was made meanwhile has nothing before any of the targets.

  /// Where a new reader begins. It is `State::opening_of`, also for a start that needs a search.
  wire::Opening opening_of(const topics::State& state, const std::string& topic, wire::Start start,
                           const wire::Retention& defaults) const;

  /// The first offset from the time `until` on.
  Offset until_in(const topics::State& state, const std::string& topic) const;

  /// The topic's end as of the entry `fork`. Nothing if what would show it has been trimmed.
  std::optional<Offset> fork_in(const topics::State& state, const std::string& topic) const;

 private:
  struct Offsets {
    Generation generation{};
    Offset since{};
    Offset until{};
    std::optional<Offset> fork{};
  };

  std::optional<Offsets> find(Store& store, const std::string& topic, Timestamp now) const;
  Offsets found_in(const topics::State& state, const std::string& topic) const;

  std::string pattern_;
  Targets targets_;
  std::optional<std::vector<std::string>> left_;
  std::map<std::string, Offsets> found_;
  bool is_waiting_ = false;
};

}  // namespace tanist::history
