#pragma once

#include <map>
#include <string>
#include <vector>

#include "coordination/wire/client_protocol.hpp"
#include "coordination/wire/configuration.hpp"

// The paths and the JSON of Tanist's znodes: see docs/znodes.md.
namespace tanist::zk {

inline const std::string root_path = "/tanist";
inline const std::string cluster_path = "/tanist/cluster";
inline const std::string epoch_path = "/tanist/epoch";
inline const std::string leader_path = "/tanist/leader";
inline const std::string brokers_path = "/tanist/brokers";
inline const std::string topics_path = "/tanist/topics";

/// Percent-encodes any name into one level of a path.
std::string escape(std::string_view name);

std::string broker_path(BrokerId broker);
std::string claim_name(const wire::ClaimReport& claim);

/// Its format's version is the cluster's level, which is what stops an older broker.
struct ClusterRecord {
  ClusterId id;
  wire::Configuration configuration;  // Only the level and the lists. The log decides them.
  std::vector<FolderId> founders;     // The empty, or else the restored, folders that made it.
};

struct BrokerRecord {
  std::string endpoint;
  ClusterId cluster;  // 0 until the broker has joined.
  FolderId folder;
  std::vector<BrokerId> voters;  // None if it waits to be added.
  Level level = Level::one;      // Until it has joined, the highest at which it could found one.
  BackupId backup{};             // Until it has joined, the one that its folder was restored from.
};

struct EpochRecord {
  Epoch epoch;
};

struct LeaderRecord {
  ClusterId cluster;
  Epoch epoch;
  BrokerId broker;
  std::string endpoint;
  std::string key{};   // The cluster's public key, if it has one. It only explains failures.
  ClusterId origin{};  // As in the cluster's configuration.
};

std::string encode(const ClusterRecord& record);
std::string encode(const BrokerRecord& record);
std::string encode(const EpochRecord& record);
std::string encode(const LeaderRecord& record);
std::string encode(const wire::ClaimReport& claim);

/// For the four records. Gives `Errc::corrupt` for nonsense, `Errc::refused` for another version.
template <class Record>
Result<Record> decode(std::string_view json);

/// Random ids are written as 16 hex digits, since many JSON readers round large numbers.
std::string to_hex(std::uint64_t id);
Result<std::uint64_t> from_hex(std::string_view text);

}  // namespace tanist::zk
