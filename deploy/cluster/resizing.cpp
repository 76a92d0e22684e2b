// The part of `LocalCluster` that changes its members.
#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>

#include "coordination/base/text.hpp"
#include "deploy/cluster/local_cluster.hpp"

namespace tanist::deploy {
namespace {

/// Turns what the client library throws into an error.
template <class Call>
Result<std::invoke_result_t<Call>> ask_cluster(const Call& call) {
  try {
    return call();
  } catch (const Exception& error) {
    const bool is_unanswered = error.kind() == Exception::Kind::unreachable;
    return Error{is_unanswered ? Errc::unreachable : Errc::refused, error.what()};
  }
}

bool has_member(const ClusterStatus& status, int id) {
  return std::ranges::count(status.brokers, static_cast<std::uint32_t>(id), &BrokerStatus::id) > 0;
}

}  // namespace

Result<> LocalCluster::change_plan(const std::function<Result<>(Plan&)>& change) {
  const Descriptor lock(::open(dir_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!lock || ::flock(lock.get(), LOCK_EX) != 0)
    return fail(Errc::io, "cannot lock {}: {}", dir_.string(), system_message(errno));
  Result<Plan> plan = load_plan(dir_);
  TRY(plan);
  TRY(change(*plan));
  TRY(save_plan(dir_, *plan));
  plan_ = std::move(*plan);
  return {};
}

Result<> LocalCluster::retire(int id) {
  TRY(stop({gateway(id), broker(id)}));
  return change_plan([id](Plan& plan) {
    plan.remove(id);
    return Result<>();
  });
}

Result<> LocalCluster::retire_removed() {
  for (const Member member : brokers()) {
    if (has_left(member)) TRY(retire(member.id));
  }
  return {};
}

Result<int> LocalCluster::plan_broker(const ClusterStatus& status) {
  int id = 0;
  TRY(change_plan([&](Plan& plan) {
    id = plan.next_id();
    while (has_member(status, id) || fs::exists(folder(broker(id)))) ++id;
    return plan.add(id);
  }));
  return id;
}

/// Another folder's cluster may be running on the same ports.
Result<ClusterStatus> LocalCluster::own_status(Client& client) const {
  if (std::ranges::none_of(zookeepers(), [this](Member member) { return is_running(member); }))
    return fail(Errc::refused, "the cluster in {} is not running; start it with 'up'",
                printable(dir_.string()));
  return ask_cluster([&] { return client.status(); });
}

Result<int> LocalCluster::add(bool learner) {
  Client client = connect({.key_file = cluster_key_file()});
  const Result<ClusterStatus> status = own_status(client);
  TRY(status);
  if (status->level == 1) {
    return fail(Errc::refused,
                "the members of a cluster at level 1 cannot change; run 'tanist upgrade' first");
  }

  const Result<int> planned = plan_broker(*status);
  TRY(planned);
  const int id = *planned;
  const Result<> joined = join(client, id, learner);
  if (joined) return id;

  // The id may have come and gone without this program, and then the next one will do.
  const bool is_spent =
      has_left(broker(id)) || joined.error().message.ends_with("is never used again");
  if (const Result<> undone = undo_add(client, id, is_spent); !undone) {
    return fail(joined.error().code, "{}; broker {} may be a member, so it stays until 'remove {}'",
                joined.error().message, id, id);
  }
  return is_spent ? add(learner) : joined.error();
}

Result<> LocalCluster::join(Client& client, int id, bool learner) {
  const Members beside = plan_.mqtt ? Members{gateway(id)} : Members{};
  TRY(check_startable(beside));
  TRY(start({broker(id)}));
  const auto check_wanted = [&](const BrokerStatus&) {
    if (const Result<> well = await({broker(id)}, "", [] { return true; }); !well)
      throw Exception(Exception::Kind::rejected, well.error().message);
  };
  TRY(ask_cluster([&] {
    return client.add_broker(static_cast<std::uint32_t>(id), {learner, check_wanted});
  }));
  return start_gateways(beside);
}

Result<> LocalCluster::undo_add(Client& client, int id, bool is_spent) {
  const Member member = broker(id);
  if (process(member)) {
    const auto status = ask_cluster([&] { return client.status(); });
    TRY(status);
    if (has_member(*status, id)) {
      TRY(ask_cluster([&] { return client.remove_broker(static_cast<std::uint32_t>(id)); }));
      is_spent = true;
    }
  }
  TRY(stop({gateway(id), member}));
  fs::remove_all(folder(member));
  fs::remove(log_file(member));
  fs::remove(log_file(gateway(id)));
  return change_plan([&](Plan& plan) {
    plan.added.erase(id);
    if (is_spent) plan.remove(id);
    return Result<>();
  });
}

Result<> LocalCluster::remove(int id) {
  Client client = connect({.key_file = cluster_key_file()});
  const Result<ClusterStatus> status = own_status(client);
  TRY(status);
  // One of ours that is no member was removed with `tanist brokers remove`, or was never added.
  if (has_member(*status, id) || std::ranges::count(plan_.broker_ids(), id) == 0)
    TRY(ask_cluster([&] { return client.remove_broker(static_cast<std::uint32_t>(id)); }));
  return retire(id);
}

}  // namespace tanist::deploy
