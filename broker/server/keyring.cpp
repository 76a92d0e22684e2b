#include "broker/server/keyring.hpp"

#include <spdlog/spdlog.h>

#include "coordination/base/text.hpp"
#include "coordination/base/user_file.hpp"

namespace tanist::server {
namespace {

constexpr Duration reread_interval = 1s;

void log_cluster_keys(const Credentials& credentials) {
  std::string others;
  for (const PublicKey& key : credentials.trusted->all()) {
    if (key != credentials.cluster) others += ", and also trusts " + key.text();
  }
  spdlog::info("this broker serves with the cluster key {}{}", credentials.cluster.text(), others);
}

}  // namespace

Keyring::Keyring(transport::Loop& loop, const Settings& settings,
                 std::optional<Permissions>& permissions, transport::Task on_change)
    : settings_(settings),
      on_change_(std::move(on_change)),
      permissions_(permissions),
      timer_(loop),
      reader_(loop) {}

std::optional<Keyring::Reading> Keyring::read(const std::optional<std::string>& known) const {
  const Result<std::string> text = read_user_file(settings_.permissions_file, Privacy::guarded);
  const std::string& seen = text ? *text : text.error().message;
  if (seen == known) return std::nullopt;
  return Reading{
      seen, within("the permissions in " + printable(settings_.permissions_file),
                   text ? parse_permissions(*text, settings_.credentials->cluster) : text.error())};
}

Result<> Keyring::open() {
  if (settings_.credentials) log_cluster_keys(*settings_.credentials);
  if (settings_.permissions_file.empty()) {
    if (settings_.credentials)
      spdlog::warn("there are no --permissions, so no client's key is let in");
    return {};
  }
  Reading first = *read(std::nullopt);
  if (!permissions_) TRY(first.permissions);
  adopt(std::move(first));
  poll();
  return {};
}

void Keyring::reload() {
  if (settings_.permissions_file.empty())
    return spdlog::info("there are no --permissions to reload");
  last_text_.reset();
  poll();
}

void Keyring::poll() {
  if (std::exchange(is_reading_, true)) return;
  reader_.run([this, known = last_text_] { return read(known); },
              [this](std::optional<Reading> reading) {
                is_reading_ = false;
                if (reading) adopt(std::move(*reading));
                timer_.after(last_text_ ? reread_interval : 0s, [this] { poll(); });
              });
}

void Keyring::adopt(Reading reading) {
  last_text_ = std::move(reading.text);
  if (reading.permissions) permissions_ = std::move(*reading.permissions);
  state_.file_is_broken = !reading.permissions;
  state_.checksum = checksum_of(*permissions_);
  if (!reading.permissions) {
    return spdlog::warn("{}; the earlier ones stay in force", reading.permissions.error().message);
  }
  spdlog::info("the permissions of {} key(s) are in force; their checksum is {}",
               permissions_->size(), state_.checksum);
  on_change_();
}

bool Keyring::is_broker(const std::optional<PublicKey>& key) const {
  return !settings_.credentials || (key && settings_.credentials->trusted->contains(*key));
}

node::SharedRights Keyring::rights_of(const std::optional<PublicKey>& key) const {
  if (is_broker(key)) return node::Rights::all();
  if (!key || !permissions_) return nullptr;
  const auto found = permissions_->find(*key);
  return found == permissions_->end() ? nullptr : found->second;
}

SessionId Keyring::session_of(const std::optional<PublicKey>& key, SessionId chosen) const {
  return key ? SessionId{settings_.credentials->session_key().mix(*key, raw(chosen))} : chosen;
}

}  // namespace tanist::server
