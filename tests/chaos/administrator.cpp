#include "tests/chaos/administrator.hpp"

#include <algorithm>

namespace tanist::deploy {
namespace {

// With fewer voters, a wiped folder would be the loss of a majority.
constexpr std::size_t fewest_voters = 3;
constexpr std::size_t most_members = 5;

std::vector<int> ids_in(const ClusterStatus& status, bool voters) {
  std::vector<int> ids;
  for (const BrokerStatus& one : status.brokers) {
    if (one.voter == voters) ids.push_back(static_cast<int>(one.id));
  }
  return ids;
}

}  // namespace

Administrator::Administrator(const Context& context, std::optional<fs::path> old_programs)
    : context_(context), old_programs_(std::move(old_programs)), is_upgraded_(!old_programs_) {
  if (!old_programs_) return;
  for (const Member member : cluster().brokers()) old_brokers_.insert(member.id);
}

fs::path Administrator::program_of(int id) const {
  return old_programs_ && old_brokers_.contains(id) ? *old_programs_ / "tanistd"
                                                    : sibling_program("tanistd");
}

Result<> Administrator::begin_step() {
  if (!old_brokers_.empty()) return replace_program();
  if (!is_upgraded_) {
    launch({Step::Kind::upgrade});
    return {};
  }
  if (has_done_everything() && context_.random.below(2) == 0) return {};
  return begin_change(context_.connect().status());
}

/// Now and then it rolls a broker back instead.
Result<> Administrator::replace_program() {
  const Members all = cluster().brokers();
  const Member any = all[context_.random.below(all.size())];
  const bool rolls_back = !old_brokers_.contains(any.id) && context_.random.below(2) == 0;
  const Member member =
      old_brokers_.contains(any.id) || rolls_back ? any : broker(*old_brokers_.begin());
  if (rolls_back) {
    old_brokers_.insert(member.id);
    ++rolled_back_;
  } else {
    old_brokers_.erase(member.id);
  }
  TRY(context_.random.below(2) == 0 ? cluster().stop({member}) : cluster().kill({member}));
  return cluster().start({member});
}

Result<> Administrator::begin_change(const ClusterStatus& status) {
  Random& random = context_.random;
  const std::vector<int> voters = ids_in(status, true);
  const std::vector<int> learners = ids_in(status, false);
  if (!learners.empty() && random.below(2) == 0) {
    if (random.below(2) == 0) return begin_removal(learners.front());
    ++promoted_;
    launch({Step::Kind::add_voter, learners.front()});
    return {};
  }
  const bool has_room = status.brokers.size() < most_members;
  if (voters.size() > fewest_voters && (!has_room || random.below(3) != 0)) {
    if (random.below(2) == 0) return begin_removal(voters[random.below(voters.size())]);
    return begin_removal(static_cast<int>(status.leader));
  }
  if (!has_room) return begin_removal(learners.back());
  return begin_add(status, random.below(3) == 0 ? Step::Kind::add_learner : Step::Kind::add_voter);
}

Result<> Administrator::begin_add(const ClusterStatus& status, Step::Kind kind) {
  const Result<int> id = cluster().plan_broker(status);
  TRY(id);
  TRY(cluster().start({broker(*id)}));
  ++added_;
  launch({kind, *id});
  return {};
}

Result<> Administrator::begin_removal(int id) {
  ++removed_;
  if (context_.random.below(3) == 0) {
    ++removed_dead_;
    TRY(cluster().kill({broker(id)}));
  } else if (const Result<int> leader = cluster().leader(); leader && *leader == id) {
    ++removed_leaders_;
  }
  launch({Step::Kind::remove, id});
  return {};
}

void Administrator::launch(Step step) {
  using enum Step::Kind;
  std::vector<std::string> command{sibling_program("tanist"), "upgrade"};
  if (step.kind != upgrade) {
    command.back() = "brokers";
    command.insert(command.end(),
                   {step.kind == remove ? "remove" : "add", std::to_string(step.id)});
  }
  if (step.kind == add_learner) command.emplace_back("--learner");
  command.insert(command.end(),
                 {"-z", cluster().plan().zookeeper(), "--key-file", cluster().client_key_file()});
  step_ = step;
  command_.emplace(std::move(command), context_.sandbox.dir());
  // About as long as a change takes, so that the faults come before, within or after it.
  context_.stop.wait_until(steady_now() + context_.random.between(0ms, 200ms));
}

bool Administrator::is_done(const ClusterStatus& status) const {
  const Step step = step_.value();
  if (step.kind == Step::Kind::upgrade) return status.level > 1;
  const auto found =
      std::ranges::find(status.brokers, static_cast<std::uint32_t>(step.id), &BrokerStatus::id);
  if (found == status.brokers.end()) return step.kind == Step::Kind::remove;
  return step.kind != Step::Kind::remove && found->caught_up &&
         found->voter == (step.kind == Step::Kind::add_voter);
}

Result<> Administrator::finish_step() {
  if (!step_ || !command_) return {};
  const Step step = *step_;
  for (const Instant deadline = steady_now() + patience;; launch(step)) {
    const std::optional<int> code = command_->wait(patience);
    if (code == 0 || is_done(context_.connect().status())) break;
    if (steady_now() >= deadline)
      return fail(Errc::refused, "a change of the cluster does not end: {}", command_->errors());
  }
  if (!wait_until([&] { return is_done(context_.connect().status()); }, patience))
    return fail(Errc::refused, "a change that was reported as done has been undone");
  if (step.kind == Step::Kind::remove && !cluster().plan().removed.contains(step.id))
    TRY(cluster().remove(step.id));
  is_upgraded_ = true;
  step_.reset();
  return cluster().await_ready();
}

bool Administrator::is_leaving(Member member) const {
  return step_ && step_->kind == Step::Kind::remove && member.kind == Member::Kind::broker &&
         member.id == step_->id;
}

std::string Administrator::summary() const {
  return fmt::format(
      "{}brokers: {} added, {} promoted, {} removed, of which {} led and {} were dead",
      old_programs_ ? fmt::format("upgraded after {} rollbacks; ", rolled_back_) : "", added_,
      promoted_, removed_, removed_leaders_, removed_dead_);
}

}  // namespace tanist::deploy
