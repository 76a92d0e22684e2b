#include "broker/server/identity.hpp"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "broker/storage/format.hpp"
#include "coordination/backup/format.hpp"
#include "coordination/base/random.hpp"
#include "coordination/wire/binary.hpp"
#include "coordination/zookeeper/znodes.hpp"

namespace tanist::server {
namespace {

using Json = nlohmann::ordered_json;

/// Of the members before it, as they are written.
std::string checksum_of(Json json) {
  json.erase("checksum");
  return fmt::format("{:08x}", wire::crc32c(json.dump()));
}

std::optional<Restored> parse_restored(const Json& json) {
  const auto backup = zk::from_hex(json.at("backup").get<std::string>());
  const auto origin = zk::from_hex(json.at("origin").get<std::string>());
  if (!backup || !origin) return std::nullopt;
  return Restored{BackupId{*backup},
                  ClusterId{*origin},
                  {json.at("epoch"), json.at("index")},
                  json.at("whole")};
}

Result<Identity> claim_restored(Identity identity, BrokerId broker,
                                const std::vector<BrokerId>& voters) {
  if (!identity.restored->is_whole)
    return fail(Errc::refused, "a restore into it was interrupted; empty it, and restore again");
  if (voters.empty()) {
    return fail(Errc::refused,
                "it was restored from a backup, to found a cluster with --voters; a broker that "
                "joins one needs an empty folder");
  }
  identity.broker = broker;
  identity.voters = voters;
  // The same at each start with these flags, so that a founder which is interrupted stays one.
  identity.folder = FolderId{raw(identity.folder) ^
                             wire::crc32c(fmt::format("{}/{}", broker, wire::format_ids(voters)))};
  return identity;
}

Result<Identity> parse(std::string_view text) {
  const Error damaged =
      fail(Errc::corrupt,
           "{} is damaged; if the other brokers are well, start this one with an empty folder",
           identity_file);
  try {
    const Json json = Json::parse(text);
    const Level level = json.at("version");
    if (json.contains("checksum") && json.at("checksum") != checksum_of(json)) return damaged;
    if (level < Level::one || level > highest_level) {
      return fail(Errc::refused, "it is in format {}, and this tanistd reads format {}", level,
                  highest_level);
    }
    const auto folder = zk::from_hex(json.at("folder").get<std::string>());
    const auto cluster = zk::from_hex(json.at("cluster").get<std::string>());
    const bool is_restored = json.contains("restored");
    const auto restored = is_restored ? parse_restored(json.at("restored")) : std::nullopt;
    if (is_restored && !restored) return damaged;
    if (folder && cluster && (level == Level::one || json.contains("checksum"))) {
      return Identity{
          json.at("broker"), json.at("voters"), FolderId{*folder}, ClusterId{*cluster}, level,
          restored};
    }
  } catch (const Json::exception&) {
    return damaged;
  }
  return damaged;
}

}  // namespace

Result<Identity> load_identity(storage::Disk& disk) {
  if (!disk.size(identity_file))
    return fail(Errc::refused, "it is no broker's folder, since it has no {}", identity_file);
  const auto bytes = disk.read(identity_file, 0, storage::Disk::whole_file);
  TRY(bytes);
  return parse(bytes->view());
}

Result<> save(storage::Disk& disk, const Identity& identity) {
  Json json{{"version", identity.level},
            {"broker", identity.broker},
            {"voters", identity.voters},
            {"folder", zk::to_hex(raw(identity.folder))},
            {"cluster", zk::to_hex(raw(identity.cluster))}};
  if (const std::optional<Restored>& restored = identity.restored) {
    json["restored"] = {{"backup", zk::to_hex(raw(restored->backup))},
                        {"origin", zk::to_hex(raw(restored->origin))},
                        {"epoch", restored->position.epoch},
                        {"index", restored->position.index},
                        {"whole", restored->is_whole}};
  }
  if (identity.level > Level::one) json["checksum"] = checksum_of(json);
  return storage::replace_file(disk, identity_file, json.dump() + "\n");
}

Result<> restore_if_missing(storage::Disk& disk, const Identity& identity) {
  return disk.size(identity_file) ? Result<>() : save(disk, identity);
}

Result<Identity> claim_folder(storage::Disk& disk, BrokerId broker,
                              const std::vector<BrokerId>& voters) {
  const auto files = disk.list();
  TRY(files);
  if (std::ranges::binary_search(*files, identity_file)) {
    auto identity = load_identity(disk);
    TRY(identity);
    if (identity->restored && identity->cluster == ClusterId{})
      return claim_restored(std::move(*identity), broker, voters);
    const bool ignores_flag =
        identity->cluster != ClusterId{} && (identity->level > Level::one || voters.empty());
    if (identity->broker == broker && (identity->voters == voters || ignores_flag)) return identity;
    if (ignores_flag)
      return fail(Errc::refused, "it belongs to broker {}, not to broker {}", identity->broker,
                  broker);
    if (identity->cluster != ClusterId{}) {
      return fail(Errc::refused, "it belongs to broker {} of the voters {}, not to broker {} of {}",
                  identity->broker, wire::format_ids(identity->voters), broker,
                  wire::format_ids(voters));
    }
  }
  if (std::ranges::binary_search(*files, backup::manifest_file))
    return fail(Errc::refused, "it holds a backup; 'tanistd restore' makes a data folder from it");
  if (std::ranges::any_of(*files, [](const auto& file) {
        return storage::first_index_of(file) || file == storage::checkpoint_file;
      })) {
    return fail(Errc::refused, "it holds a log but no {}", identity_file);
  }
  const Identity identity{broker, voters, FolderId{fresh_random()}, ClusterId{}};
  TRY(save(disk, identity));
  return identity;
}

}  // namespace tanist::server
