#pragma once

#include <list>
#include <map>

#include "client/mqtt/core/cluster.hpp"

namespace tanist::mqtt {

/// A gateway's part in the shared subscriptions: one worker in each group that has members here.
class Groups {
 public:
  /// Must leave before it is destroyed.
  class Member {
   public:
    virtual ~Member() = default;
    virtual bool wants_job() const = 0;
    virtual void take(std::unique_ptr<Cluster::Job> job) = 0;
    virtual void on_status(const Answer& answer) = 0;
  };

  Groups(Cluster& cluster, std::function<void()> wake)
      : cluster_(cluster), wake_(std::move(wake)) {}

  /// The member is told the group's status once that is known, which may be inside this call.
  void join(const Share& share, Member& member);
  void leave(const Share& share, Member& member);

  /// Gives the jobs to the members that want one, in turn.
  void deal();

 private:
  struct Group {
    std::unique_ptr<Cluster::Worker> worker;
    std::optional<Answer> status;
    std::list<Member*> members;  // The one whose turn is next comes first.
    bool is_readable = true;
  };

  Cluster& cluster_;
  std::function<void()> wake_;
  std::map<Share, Group> groups_;
};

}  // namespace tanist::mqtt
