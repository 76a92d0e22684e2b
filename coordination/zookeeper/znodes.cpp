#include "coordination/zookeeper/znodes.hpp"

#include <cctype>
#include <charconv>

#include <nlohmann/json.hpp>

#include "coordination/base/text.hpp"

namespace tanist::zk {
namespace {

using Json = nlohmann::ordered_json;

std::string versioned(Json json, Level level = Level::one) {
  json["version"] = level;
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

template <class Id>
Id read_id(const Json& json) {
  const auto id = from_hex(json.get<std::string>());
  if (!id) throw std::invalid_argument(id.error().message);
  return Id{*id};
}

void read(const Json& json, ClusterRecord& record) {
  record.id = read_id<ClusterId>(json.at("cluster"));
  wire::Configuration& configuration = record.configuration;
  json.at("version").get_to(configuration.level);
  json.at("voters").get_to(configuration.voters);
  configuration.learners = json.value("learners", configuration.learners);
  configuration.removed = json.value("removed", configuration.removed);
  if (!check_configuration(configuration)) throw std::invalid_argument("its members make no sense");
  for (const Json& folder : json.at("founders"))
    record.founders.push_back(read_id<FolderId>(folder));
}

void read(const Json& json, BrokerRecord& record) {
  json.at("endpoint").get_to(record.endpoint);
  record.cluster = read_id<ClusterId>(json.at("cluster"));
  record.folder = read_id<FolderId>(json.at("folder"));
  json.at("voters").get_to(record.voters);
  record.level = json.value("level", Level::one);
  if (json.contains("backup")) record.backup = read_id<BackupId>(json.at("backup"));
}

void read(const Json& json, EpochRecord& record) { json.at("epoch").get_to(record.epoch); }

void read(const Json& json, LeaderRecord& record) {
  record.cluster = read_id<ClusterId>(json.at("cluster"));
  json.at("epoch").get_to(record.epoch);
  json.at("broker").get_to(record.broker);
  json.at("endpoint").get_to(record.endpoint);
  record.key = json.value("key", "");
  if (json.contains("origin")) record.origin = read_id<ClusterId>(json.at("origin"));
}

}  // namespace

std::string escape(std::string_view name) {
  std::string escaped;
  for (const char character : name) {
    const auto byte = static_cast<unsigned char>(character);
    // A leading dot is escaped because "." and ".." are not names.
    const bool plain = (byte < 0x80 && std::isalnum(byte) != 0) || byte == '-' || byte == '_' ||
                       (byte == '.' && !escaped.empty());
    escaped += plain ? std::string(1, character) : fmt::format("%{:02X}", byte);
  }
  return escaped;
}

std::string broker_path(BrokerId broker) { return fmt::format("{}/{}", brokers_path, broker); }

std::string claim_name(const wire::ClaimReport& claim) {
  return fmt::format("claim-{:020}", raw(claim.seniority));
}

std::string to_hex(std::uint64_t id) { return fmt::format("{:016x}", id); }

Result<std::uint64_t> from_hex(std::string_view text) {
  std::uint64_t id = 0;
  std::from_chars(text.begin(), text.end(), id, 16);
  if (to_hex(id) == text) return id;
  return fail(Errc::corrupt, "{} is not an id of 16 hex digits", quote(text));
}

std::string encode(const ClusterRecord& record) {
  Json founders = Json::array();
  for (const FolderId folder : record.founders) founders.push_back(to_hex(raw(folder)));
  const wire::Configuration& configuration = record.configuration;
  Json json{{"cluster", to_hex(raw(record.id))},
            {"voters", configuration.voters},
            {"founders", founders}};
  if (configuration.level > Level::one)
    json.update({{"learners", configuration.learners}, {"removed", configuration.removed}});
  return versioned(std::move(json), configuration.level);
}

std::string encode(const BrokerRecord& record) {
  Json json{{"endpoint", record.endpoint},
            {"cluster", to_hex(raw(record.cluster))},
            {"folder", to_hex(raw(record.folder))},
            {"voters", record.voters}};
  if (record.level > Level::one) json["level"] = record.level;
  if (record.backup != BackupId{}) json["backup"] = to_hex(raw(record.backup));
  return versioned(std::move(json));
}

std::string encode(const EpochRecord& record) { return versioned({{"epoch", record.epoch}}); }

std::string encode(const LeaderRecord& record) {
  Json json{{"epoch", record.epoch},
            {"broker", record.broker},
            {"endpoint", record.endpoint},
            {"cluster", to_hex(raw(record.cluster))}};
  if (!record.key.empty()) json["key"] = record.key;
  if (record.origin != ClusterId{}) json["origin"] = to_hex(raw(record.origin));
  return versioned(std::move(json));
}

std::string encode(const wire::ClaimReport& claim) {
  return versioned({{"publisher", claim.publisher},
                    {"strength", claim.strength},
                    {"owner", claim.owns},
                    {"shared", claim.shared}});
}

template <class Record>
Result<Record> decode(std::string_view json) {
  try {
    const Json parsed = Json::parse(json);
    const std::int64_t highest = std::is_same_v<Record, ClusterRecord> ? raw(highest_level) : 1;
    if (const std::int64_t version = parsed.at("version"); version < 1 || version > highest) {
      return fail(Errc::refused, "is in format {}, and this program reads format {}", version,
                  highest);
    }
    Record record{};
    read(parsed, record);
    return record;
  } catch (const std::exception&) {
    return fail(Errc::corrupt, "holds {}, which Tanist did not write", quote(json));
  }
}

template Result<ClusterRecord> decode(std::string_view);
template Result<BrokerRecord> decode(std::string_view);
template Result<EpochRecord> decode(std::string_view);
template Result<LeaderRecord> decode(std::string_view);

}  // namespace tanist::zk
