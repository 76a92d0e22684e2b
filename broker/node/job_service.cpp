#include "broker/node/job_service.hpp"

namespace tanist::node {
namespace {

/// In order, so that no job is named twice.
Result<> check_news(const wire::WorkReport& report) {
  const Error malformed = fail(Errc::corrupt, "a worker's report is malformed");
  std::uint64_t count = 0;
  const wire::TopicNews* last = nullptr;
  for (const wire::TopicNews& topic : report.topics) {
    if (last != nullptr &&
        std::tie(last->topic, last->generation) >= std::tie(topic.topic, topic.generation))
      return malformed;
    last = &topic;
    Offset end{};
    for (const wire::JobNews& news : topic.jobs) {
      if (news.first < end || news.first + news.count <= news.first) return malformed;
      if (!report.results.empty() && news.step != wire::JobStep::finish) return malformed;
      end = news.first + news.count;
      count += news.count;
    }
  }
  if (report.results.empty()) return {};
  TRY(check_topic_name(report.results_topic));
  TRY(wire::check_batch(report.results.view()));
  return count == 1 ? Result<>() : malformed;
}

}  // namespace

JobService::JobService(jobs::Context context, Proposer& proposer, ClaimService& claims,
                       Sessions& sessions)
    : context_(std::move(context)), proposer_(proposer), claims_(claims) {
  context_.propose = [this](const topics::Command& command) {
    proposer_.propose(command);
    return proposer_.last_position();
  };
  // A worker hears of a job only once the next leader is sure to know that it has it (W1).
  context_.send = [this, &sessions](topics::ClaimKey worker, wire::Jobs jobs) {
    proposer_.reply_on_commit(*sessions.find(worker.session), std::move(jobs));
  };
  for (const auto& [name, group] : pending_.groups()) wake(name);
}

jobs::Dispatcher& JobService::wake(const std::string& group) {
  awake_.insert(group);
  return dispatchers_.try_emplace(group, context_, *pending_.find_group(group)).first->second;
}

const topics::Claim* JobService::find_worker(topics::ClaimKey key) const {
  const topics::Claim* claim = pending_.find(key);
  return claim != nullptr && claim->terms.group() != nullptr ? claim : nullptr;
}

/// The worker knows of entries that this log lacks, so the cluster has gone back in time.
void JobService::fence(topics::ClaimKey key) {
  claims_.change_and_tell(key, topics::EndClaim{key, topics::Cause::conflict});
}

void JobService::on_claim(const Session& session, const wire::Claim& request) {
  const topics::ClaimKey key{session.id, request.publisher};
  const topics::Claim* claim = find_worker(key);
  if (claim == nullptr || !claim->live || !request.work) return;
  const topics::State& state = context_.store.state();
  const Position received = request.work->received;
  if (request.work->confirmed > claim->next_sequence || received.index > state.applied() ||
      state.position_at(received.index) != received)
    return fence(key);
  wake(claim->terms.group()->name).attach(key, received.index);
}

void JobService::on_credit(const Session& session, const wire::WorkCredit& credit) {
  if (const topics::Claim* claim = find_worker({session.id, credit.worker}))
    wake(claim->terms.group()->name).on_credit(claim->key, credit);
}

Result<> JobService::on_report(Session& session, const wire::WorkReport& report) {
  const topics::ClaimKey key{session.id, report.worker};
  const topics::Claim* claim = find_worker(key);
  if (claim == nullptr) return {};  // Its `ClaimEnded` or its refusal is on the way.
  wire::Reported answer{report.worker, report.sequence, wire::PublishStatus::standby};
  const std::size_t cost = wire::cost_of(report.results);

  // This is the fence: a worker that has lost its jobs changes nothing (W1).
  const bool is_new = report.sequence >= claim->next_sequence;
  if (is_new && claim->live) {
    if (report.sequence != claim->next_sequence ||
        report.sequence - report.lowest_awaited >= wire::max_awaited_batches)
      return fail(Errc::corrupt, "report {} is out of sequence", report.sequence);
    TRY(check_news(report));
    if (!report.results.empty()) {
      if (const auto allowed = session.rights->check_publish(report.results_topic); !allowed) {
        claims_.forbid(key, allowed.error());
        return {};
      }
    }
    answer.cause = wake(claim->terms.group()->name).on_report(key, report);
  }
  const auto kept = std::ranges::find(claim->acks, report.sequence, &topics::CachedAck::sequence);
  if (kept != claim->acks.end()) answer.status = kept->status;
  proposer_.reply_on_commit(session, std::move(answer), cost);
  return {};
}

void JobService::on_disconnect(const Session& session) {
  if (context_.workers == 0) return;
  for (const topics::ClaimKey key : pending_.claims_of(session.id)) {
    if (const topics::Claim* claim = find_worker(key)) wake(claim->terms.group()->name).detach(key);
  }
}

void JobService::on_applied(const topics::Change& change) {
  if (dispatchers_.empty()) return;
  if (change.kind == topics::Change::Kind::messages) {
    const auto& topic = std::get<std::string>(change.target);
    for (const topics::Group* group : pending_.groups_on(topic))
      wake(group->id().name).on_change(topic);
  }
  const auto* id = std::get_if<topics::GroupId>(&change.target);
  const topics::Group* group = id != nullptr ? pending_.find_group(id->name) : nullptr;
  if (change.kind != topics::Change::Kind::claims || group == nullptr) return;
  jobs::Dispatcher& dispatcher = wake(id->name);
  dispatcher.on_change(group->settings().dead_letter);  // It may have been a redrive.
  for (const topics::ClaimKey key : dispatcher.detach_fenced()) claims_.send_status(key);
}

void JobService::forget(const std::string& group) {
  wake(group).detach_fenced();
  dispatchers_.erase(group);
  awake_.erase(group);
}

void JobService::tick() {
  for (const auto& [name, dispatcher] : dispatchers_) {
    if (dispatcher.has_due()) awake_.insert(name);
  }
}

void JobService::flush() {
  std::erase_if(awake_,
                [this](const std::string& name) { return !dispatchers_.at(name).dispatch(); });
}

}  // namespace tanist::node
