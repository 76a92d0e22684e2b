#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "broker/replication/adaptive_timeout.hpp"
#include "broker/storage/log.hpp"
#include "coordination/base/random.hpp"
#include "coordination/wire/peer_protocol.hpp"

namespace tanist::replication {

/// No cluster counts this far. A higher epoch is nonsense, and adopting it could make ours wrap.
constexpr Epoch highest_epoch{INT64_MAX};

struct Config {
  BrokerId self{};
  wire::Configuration initial;  // In force until the log or a checkpoint has another.
  Duration leader_timeout = 300ms;
  Duration write_timeout = 1s;            // A disk that takes longer has stalled.
  std::size_t max_unacked_bytes = 8_MiB;  // To one follower; beyond it the leader waits.
  std::size_t checkpoint_part_bytes = 256_KiB;
  std::size_t copy_bytes_per_second = 64_MiB;  // Of old history, so that the feed keeps the disks.
  std::uint64_t seed = 0;

  /// How long a peer may get no further, if it may be silent for `timeout`. By then it has had time
  /// to say that its disk is to blame.
  Duration stall_timeout(Duration timeout) const { return write_timeout + 2 * timeout; }
};

/// What the committed entries add up to. Replication only carries its snapshot between brokers.
class StateMachine {
 public:
  virtual ~StateMachine() = default;
  virtual storage::Checkpoint snapshot() const = 0;
  virtual Result<> restore(const storage::Checkpoint& checkpoint) = 0;

  /// The last that it has applied. There is none at level 1.
  virtual const std::optional<wire::Configuration>& configuration() const = 0;

  /// Whether it has applied another entry at that index.
  virtual bool contradicts(Position position) const = 0;
};

struct PeerSend {
  BrokerId to;
  wire::PeerMessage message;
};

/// Asks ZooKeeper for the last epoch issued or, with `take`, to issue a new one.
struct EpochRequest {
  std::uint64_t ticket;
  std::optional<Epoch> take;
  std::int32_t version = 0;  // Taking succeeds only if the znode still has this version.
};

struct EpochReply {
  std::uint64_t ticket;
  bool ok = false;  // A write whose outcome is unknown is not ok.
  Epoch epoch{};
  std::int32_t version = 0;
};

struct Effects {
  std::vector<PeerSend> send;  // Safe to send at once: none depends on unsynced data.
  std::vector<std::pair<BrokerId, wire::Lane>> redial;  // Connections that carry nothing.
  std::optional<EpochRequest> epoch_request;
  std::vector<std::string> notices;
  std::optional<Error> fatal;
};

/// What the roles of one replica share.
struct Context {
  Config config;
  storage::Log& log;
  StateMachine& machine;
  Random random;
  Index commit_index;
  /// In force from the moment at which it is in the log, committed or not.
  wire::Configuration configuration{};
  std::vector<BrokerId> peers{};    // The other members, learners included.
  std::vector<BrokerId> removed{};  // As ZooKeeper shows them, which this log may not yet.

  /// With leaders; it outlasts each of them.
  AdaptiveTimeout adaptive_timeout{config.leader_timeout};
  Instant now{};
  std::optional<Instant> stalled_at{};  // When it last led, was heard, and could not replicate.
  wire::Health health{};
  Effects out{};

  Epoch epoch() const { return log.ballot().epoch; }
  bool recovering() const { return log.ballot().recovering; }
  bool survivor() const { return log.ballot().survivor; }
  std::size_t majority() const { return configuration.majority(); }
  bool is_voter(BrokerId broker) const { return configuration.is_voter(broker); }

  /// Call it whenever the log has gained or lost entries.
  void update_configuration();

  void change_ballot(auto change) {
    storage::Ballot ballot = log.ballot();
    change(ballot);
    log.set_ballot(ballot);
  }

  void send(BrokerId to, wire::PeerMessage::Body body) {
    out.send.push_back({to, {epoch(), std::move(body)}});
  }

  void send_to_peers(const wire::PeerMessage::Body& body) {
    for (const BrokerId peer : peers) send(peer, body);
  }
};

}  // namespace tanist::replication
