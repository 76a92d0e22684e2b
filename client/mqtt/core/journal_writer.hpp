#pragma once

#include <deque>

#include "client/mqtt/core/cluster.hpp"
#include "client/mqtt/state/session_table.hpp"

namespace tanist::mqtt {

/// Appends one gateway's records, and keeps each until the table has applied it. Every caller waits
/// for its records before it makes many more, which bounds them.
class JournalWriter {
 public:
  using OnApplied = std::function<void(const Applied&)>;

  JournalWriter(Cluster& cluster, GatewayId id) : cluster_(cluster), id_(id) {}

  GatewayId id() const { return id_; }

  void append(Change change, OnApplied on_applied = {}) {
    unapplied_.push_back(
        {encode_record(Numbered{id_, next_number_++, std::move(change)}), std::move(on_applied)});
    cluster_.append(unapplied_.back().record);
  }

  /// The table applies a gateway's records once each and in order, so this is the oldest.
  void on_applied(const Applied& applied) {
    const OnApplied done = std::move(unapplied_.front().on_applied);
    unapplied_.pop_front();
    if (done) done(applied);
  }

  /// The table ignores all that follow a missing record, and any that it has already.
  void send_again() {
    for (const Unapplied& one : unapplied_) cluster_.append(one.record);
  }

 private:
  struct Unapplied {
    std::string record;
    OnApplied on_applied;
  };

  Cluster& cluster_;
  GatewayId id_;
  std::uint64_t next_number_ = 0;
  std::deque<Unapplied> unapplied_;
};

}  // namespace tanist::mqtt
