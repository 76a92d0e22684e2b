#include "coordination/zookeeper/acl_updater.hpp"

namespace tanist::zk {
namespace {

constexpr int visits_per_step = 64;

}  // namespace

void AclUpdater::begin(const std::string& root) {
  if (stack_.empty()) stack_.push_back({root});
}

Result<bool> AclUpdater::advance(Session& session) {
  for (int visits = 0; visits < visits_per_step && !stack_.empty(); ++visits)
    TRY(visit_next(session));
  return !stack_.empty();
}

// The root comes last, so that once it is protected, nothing below it needs a look. That does not
// hold for other parents: brokers at different steps of a rotation may have made their children.
Result<> AclUpdater::visit_next(Session& session) {
  const Visit visit = stack_.back();
  const bool is_root = stack_.size() == 1;
  if (is_root || visit.children_are_listed) {
    const Result<bool> is_open = session.needs_protection(visit.path);
    TRY(is_open);
    if (!*is_open || visit.children_are_listed) {
      if (*is_open && is_root) TRY(session.protect_chroot());
      if (*is_open) TRY(session.protect(visit.path));
      stack_.pop_back();
      return {};
    }
  }
  const auto names = session.children(visit.path);
  TRY(names);
  stack_.back().children_are_listed = true;
  for (const std::string& name : *names) stack_.push_back({fmt::format("{}/{}", visit.path, name)});
  return {};
}

}  // namespace tanist::zk
