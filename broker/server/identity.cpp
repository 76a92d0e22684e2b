#include "broker/server/identity.hpp"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "broker/storage/format.hpp"
#include "coordination/base/random.hpp"
#include "coordination/zookeeper/membership.hpp"

namespace tanist::server {
namespace {

using Json = nlohmann::ordered_json;

const std::string identity_file = "identity.json";

Result<Identity> parse(std::string_view text) {
  const Error damaged =
      fail(Errc::corrupt,
           "{} is damaged; if the other brokers are well, start this one with an empty folder",
           identity_file);
  try {
    const Json json = Json::parse(text);
    if (const std::uint32_t version = json.at("version"); version != storage::disk_version) {
      return fail(Errc::refused, "it is in format {}, and this tanistd reads format {}", version,
                  storage::disk_version);
    }
    const auto folder = zk::from_hex(json.at("folder").get<std::string>());
    const auto cluster = zk::from_hex(json.at("cluster").get<std::string>());
    if (folder && cluster) {
      return Identity{json.at("broker"), json.at("voters"), FolderId{*folder}, ClusterId{*cluster}};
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
  const Json json{{"version", storage::disk_version},
                  {"broker", identity.broker},
                  {"voters", identity.voters},
                  {"folder", zk::to_hex(raw(identity.folder))},
                  {"cluster", zk::to_hex(raw(identity.cluster))}};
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
    if (identity->broker == broker && identity->voters == voters) return identity;
    if (identity->cluster != ClusterId{}) {
      return fail(Errc::refused, "it belongs to broker {} of the voters {}, not to broker {} of {}",
                  identity->broker, zk::format_voters(identity->voters), broker,
                  zk::format_voters(voters));
    }
  }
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
