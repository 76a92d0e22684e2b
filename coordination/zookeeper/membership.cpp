#include "coordination/zookeeper/membership.hpp"

#include <set>

#include <fmt/ranges.h>

#include "coordination/base/random.hpp"
#include "coordination/base/text.hpp"

namespace tanist::zk {

Error removed_error(BrokerId broker) {
  return fail(Errc::closed,
              "broker {} was removed from the cluster; to use this machine again, start it with "
              "--join, a new --id and an empty folder",
              broker);
}

Membership::Membership(BrokerId id, BrokerRecord self) : id_(id), self_(std::move(self)) {
  if (self_.cluster != ClusterId{}) known_ = {self_.level, self_.voters};
}

Result<> Membership::show_configuration(Session& session, std::int32_t fence) {
  const auto stored = load<ClusterRecord>(session, cluster_path, Watch::yes);
  TRY(stored);
  if (!stored->record) return {};  // The watch brings us back once it is made again.
  const ClusterRecord next{self_.cluster, known_, stored->record->founders};
  if (stored->znode->data == encode(next)) return {};
  return session.write(std::array{Write{Write::Kind::check, leader_path, "", fence},
                                  stored->replaced_by(cluster_path, next)});
}

Result<Members> Membership::reconcile(Session& session) {
  const auto cluster = load<ClusterRecord>(session, cluster_path, Watch::yes);
  TRY(cluster);
  Members members{.cluster = cluster->record};
  if (members.cluster) {
    TRY(check_belongs(*members.cluster));
    self_.cluster = members.cluster->id;
    self_.level = members.cluster->configuration.level;
    self_.backup = {};
    if (known_.voters.empty()) known_ = members.cluster->configuration;
  }
  TRY(check_same_backup(session));
  TRY(register_self(session));

  std::set<BrokerId> ids;
  for (const auto& list : {known_.voters.empty() ? self_.voters : known_.members(),
                           members.cluster.value_or(ClusterRecord{}).configuration.members()})
    ids.insert(list.begin(), list.end());
  for (const BrokerId id : ids) {
    const auto broker = load<BrokerRecord>(session, broker_path(id), Watch::yes);
    TRY(broker);
    if (broker->record) members.brokers.emplace(id, *broker->record);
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
  const wire::Configuration& members = cluster.configuration;
  // Tanist 0.1 takes a restored folder for an empty one, and may found a cluster of level 1 with
  // it.
  if (self_.backup != BackupId{} &&
      (std::ranges::count(cluster.founders, self_.folder) == 0 || members.level == Level::one)) {
    return fail(Errc::invalid,
                "the data folder was restored from a backup, but this ZooKeeper already holds "
                "cluster {}; a restore needs a fresh ZooKeeper or chroot, and a broker of that "
                "cluster needs an empty folder",
                to_hex(raw(cluster.id)));
  }
  const bool joins = self_.voters.empty();
  if (members.is_removed(id_)) return removed_error(id_);
  if (members.level > Level::one || known_.level > Level::one) {
    // `--voters` may be out of date, but an id that was never a member means another cluster.
    const auto is_known = [&](BrokerId id) {
      return members.is_member(id) || members.is_removed(id);
    };
    if (self_.cluster != ClusterId{} || std::ranges::all_of(self_.voters, is_known)) return {};
    return fail(
        Errc::invalid,
        "the cluster in this ZooKeeper has the voters {}, not {}; a new member needs --join, "
        "and a new cluster its own chroot",
        wire::format_ids(members.voters), wire::format_ids(self_.voters));
  }
  if (joins) {
    return fail(Errc::invalid,
                "the cluster in this ZooKeeper is at level 1, whose members cannot change; upgrade "
                "every broker, and then run 'tanist upgrade'");
  }
  if (self_.voters == members.voters) return {};
  return fail(Errc::invalid, "the cluster in this ZooKeeper has the voters {}, not {}",
              wire::format_ids(members.voters), wire::format_ids(self_.voters));
}

/// It comes before the registration, so that of two brokers only the later one stops.
Result<> Membership::check_same_backup(Session& session) const {
  if (self_.backup == BackupId{}) return {};
  for (const BrokerId voter : self_.voters) {
    const auto other = load<BrokerRecord>(session, broker_path(voter));
    TRY(other);
    const BackupId backup = other->record ? other->record->backup : BackupId{};
    if (voter == id_ || backup == BackupId{} || backup == self_.backup) continue;
    return fail(Errc::invalid,
                "the data folder was restored from another backup than that of broker {}; restore "
                "both from the same one, or start one of them with an empty folder",
                voter);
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
  if (self_.cluster != ClusterId{}) return ClusterRecord{self_.cluster, known_, {}};
  if (self_.voters.empty()) return std::nullopt;

  ClusterRecord record{ClusterId{fresh_random()}, {highest_level, self_.voters}, {}};
  std::map<BackupId, std::vector<FolderId>> folders;
  std::size_t present = 0;
  for (const auto& [id, broker] : members.brokers) {
    if (broker.cluster != ClusterId{} || broker.voters != self_.voters) continue;
    ++present;
    folders[broker.backup].push_back(broker.folder);
    record.configuration.level = std::min(record.configuration.level, broker.level);
  }
  if (present != self_.voters.size()) return std::nullopt;

  // Beside restored folders, an empty one is no founder: with its vote, an empty log could win
  // (Leader Completeness).
  if (folders.rbegin()->first != BackupId{}) {
    folders.erase(BackupId{});
    record.configuration.level = highest_level;
  }
  if (folders.size() > 1) return std::nullopt;
  record.founders = folders.begin()->second;
  return record;
}

}  // namespace tanist::zk
