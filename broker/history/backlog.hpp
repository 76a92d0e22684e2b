#pragma once

#include "broker/history/retention.hpp"

namespace tanist::history {

/// How near a reader that is at `next` in one topic is to the limits of that topic. Age never
/// trims what it `holds`.
wire::DurableDetails backlog_in(const Store& store, const std::string& topic, Offset next,
                                const wire::Retention& defaults, Timestamp now, bool holds = false);

/// Counts what one durable subscription has yet to acknowledge, or one group to settle, and how
/// near that is to a limit. A wildcard may match many topics, so it can be done a part at a time.
class BacklogCount {
 public:
  /// What is borrowed for each call.
  struct Sources {
    Store& store;
    const wire::Retention& defaults;
    const Room& room;
    Timestamp now;
  };

  explicit BacklogCount(topics::DurableId id) : report_{.id = std::move(id)} {}
  explicit BacklogCount(const topics::GroupId& id)
      : report_{.id = {id.name, id.pattern}}, is_group_(true) {}

  /// Spends `steps` on its topics. Returns whether it is done.
  bool advance(const Sources& sources, std::size_t& steps);

  /// Its age and its fill are estimates until the index has been read.
  const wire::DurableReport& report() const { return report_; }

  /// The same for a group. Nothing if it has been deleted.
  const std::optional<wire::GroupReport>& group_report() const { return group_report_; }
  bool is_group() const { return is_group_; }

 private:
  void report_group(const topics::State& state, const topics::Group& group);
  void add(const Sources& sources, const std::string& topic, const topics::Group* group);
  void add(const Sources& sources, const std::string& topic, Offset first, Estimate estimate);

  wire::DurableReport report_;
  bool is_group_ = false;
  std::optional<wire::GroupReport> group_report_;
  wire::DurableDetails details_;
  Usage held_;
  std::string next_topic_;

  /// The topic that seems furthest behind is left for last, and looked up.
  struct Oldest {
    std::string topic;
    Offset first;
    Estimate estimate;
  };
  std::optional<Oldest> oldest_;
};

}  // namespace tanist::history
