#include "client/mqtt/core/groups.hpp"

#include <algorithm>

#include "client/mqtt/core/limits.hpp"

namespace tanist::mqtt {

void Groups::join(const Share& share, Member& member) {
  if (groups_.size() == Limits::max_groups && !groups_.contains(share)) {
    return member.on_status(
        {Reason::quota_exceeded,
         fmt::format("the gateway has its limit of {} shared subscriptions", Limits::max_groups)});
  }
  Group& group = groups_[share];
  group.members.push_back(&member);
  if (group.status) member.on_status(*group.status);
  if (group.worker) return;
  const auto on_status = [&group](const Answer& answer) {
    group.status = answer;
    for (Member* each : group.members) each->on_status(answer);
  };
  const auto on_readable = [this, &group] {
    group.is_readable = true;
    wake_();
  };
  group.worker = cluster_.join(share, {on_status, on_readable});
}

void Groups::leave(const Share& share, Member& member) {
  const auto found = groups_.find(share);
  if (found == groups_.end()) return;
  found->second.members.remove(&member);
  if (found->second.members.empty()) groups_.erase(found);
}

void Groups::deal() {
  for (auto& [share, group] : groups_) {
    std::list<Member*>& members = group.members;
    while (group.is_readable) {
      const auto next = std::ranges::find_if(members, &Member::wants_job);
      if (next == members.end()) break;
      std::unique_ptr<Cluster::Job> job = group.worker->next();
      group.is_readable = job != nullptr;
      if (!job) break;
      (*next)->take(std::move(job));
      members.splice(members.end(), members, next);
    }
  }
}

}  // namespace tanist::mqtt
