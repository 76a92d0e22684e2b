#pragma once

#include "coordination/zookeeper/session.hpp"
#include "coordination/zookeeper/znodes.hpp"

namespace tanist::zk {

/// A znode as it was read, and what it says.
template <class Record>
struct Stored {
  std::optional<Znode> znode;    // Nothing if it does not exist.
  std::optional<Record> record;  // Nothing if it does not exist, or holds nonsense.

  /// A compare-and-set against what was read.
  Write replaced_by(const std::string& path, const Record& next) const {
    if (!znode) return {Write::Kind::create, path, encode(next)};
    return {Write::Kind::set, path, encode(next), znode->version};
  }
};

/// A record of another format version is `Errc::invalid`: no retry will help.
template <class Record>
Result<Stored<Record>> load(Session& session, const std::string& path, Watch watch = Watch::no) {
  auto znode = session.read(path, watch);
  TRY(znode);
  Stored<Record> stored{.znode = *znode, .record = std::nullopt};
  if (!stored.znode) return stored;
  const Result<Record> record = decode<Record>(stored.znode->data);
  if (record) stored.record = *record;
  if (record || record.error().code == Errc::corrupt) return stored;
  return fail(Errc::invalid, "the znode {} {}", path, record.error().message);
}

}  // namespace tanist::zk
