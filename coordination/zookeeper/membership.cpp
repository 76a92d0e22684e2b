#include "coordination/zookeeper/membership.hpp"

#include <fmt/ranges.h>

#include "coordination/base/random.hpp"
#include "coordination/base/text.hpp"

namespace tanist::zk {

std::string format_voters(const std::vector<BrokerId>& voters) {
  return fmt::to_string(fmt::join(voters, ","));
}

Result<Members> Membership::reconcile(Session& session) {
  const auto cluster = load<ClusterRecord>(session, cluster_path, Watch::yes);
  TRY(cluster);
  Members members{.cluster = cluster->record};
  if (members.cluster) {
    TRY(check_belongs(*members.cluster));
    self_.cluster = members.cluster->id;
  }
  TRY(register_self(session));

  for (const BrokerId voter : self_.voters) {
    const auto broker = load<BrokerRecord>(session, broker_path(voter), Watch::yes);
    TRY(broker);
    if (broker->record) members.brokers.emplace(voter, *broker->record);
  }
  if (members.cluster) return members;

  if (const std::optional<ClusterRecord> created = record_to_create(members)) {
    // Whoever wins this write, the watch brings everyone back to read the same record.
    const Result<> written = session.write(cluster->replaced_by(cluster_path, *created));
    if (!written && written.error().code != Errc::refused) return written.error();
  }
  return members;
}

Result<> Membership::check_belongs(const ClusterRecord& cluster) const {
  if (self_.cluster != ClusterId{} && self_.cluster != cluster.id) {
    return fail(Errc::invalid,
                "the data folder belongs to cluster {}, but this ZooKeeper holds another cluster, "
                "{}; give each cluster its own chroot",
                to_hex(raw(self_.cluster)), to_hex(raw(cluster.id)));
  }
  if (self_.voters != cluster.voters) {
    return fail(Errc::invalid, "the cluster in this ZooKeeper has the voters {}, not {}",
                format_voters(cluster.voters), format_voters(self_.voters));
  }
  return {};
}

Result<> Membership::register_self(Session& session) {
  const std::string path = broker_path(id_);
  const auto stored = load<BrokerRecord>(session, path, Watch::yes);
  TRY(stored);
  const std::optional<Znode>& znode = stored->znode;

  // It may be a live twin's, unless it goes when its session does.
  if (stored->record && !is_leftover(*stored->record)) {
    id_taken_since_ = id_taken_since_.value_or(steady_now());
    const bool for_good = steady_now() - *id_taken_since_ > 2 * session_timeout;
    return fail(for_good ? Errc::invalid : Errc::refused, "broker {} is already running at {}", id_,
                printable(stored->record->endpoint));
  }
  id_taken_since_.reset();
  probe_.reset();
  if (znode && znode->is_ours) {
    return znode->data == encode(self_) ? Result<>()
                                        : session.write(stored->replaced_by(path, self_));
  }

  TRY(session.ensure(brokers_path));
  std::vector<Write> writes;
  if (znode) writes.push_back({Write::Kind::remove, path, "", znode->version});
  writes.push_back({Write::Kind::create_ephemeral, path, encode(self_)});
  return session.write(writes);
}

bool Membership::is_leftover(const BrokerRecord& record) {
  if (record.endpoint == self_.endpoint) return true;  // We hold that.
  // We hold our folder too, but a twin may run on a copy. A broker listens for as long as it is
  // registered, even while it is frozen, so a refused connection shows that it has ended.
  const Result<Address> address = parse_endpoint(record.endpoint);
  if (record.folder != self_.folder || !address) return false;
  resolver_.refresh(address->host);
  const Resolution found = resolver_.known(address->host);
  if (found.addresses.empty()) return false;
  const Address numeric{found.addresses.front(), address->port};
  if (std::exchange(probed_, numeric) != numeric || !probe_) probe_.emplace(numeric);
  return probe_->finding() == PortProbe::Finding::refused;
}

std::optional<ClusterRecord> Membership::record_to_create(const Members& members) const {
  if (self_.cluster != ClusterId{}) return ClusterRecord{self_.cluster, self_.voters, {}};

  ClusterRecord record{ClusterId{fresh_random()}, self_.voters, {}};
  for (const auto& [id, broker] : members.brokers) {
    if (broker.cluster == ClusterId{} && broker.voters == self_.voters) {
      record.founders.push_back(broker.folder);
    }
  }
  return record.founders.size() == self_.voters.size() ? std::optional(record) : std::nullopt;
}

}  // namespace tanist::zk
