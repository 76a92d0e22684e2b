#include "client/mqtt/access/user_directory.hpp"

#include <arpa/inet.h>

#include "coordination/base/address.hpp"
#include "coordination/base/names.hpp"

namespace tanist::mqtt {
namespace {

/// The client may be told, so it does not say which.
Error wrong_login() { return {Errc::forbidden, "the user name or the password is wrong"}; }

/// Who takes one turn at the checks. An IPv6 host may have a whole /64 to guess from.
std::string source_of(const std::string& peer) {
  const Result<Address> address = parse_address(peer);
  if (!address) return "link-local";  // Only those have a zone.
  in6_addr ipv6{};
  if (::inet_pton(AF_INET6, address->host.c_str(), &ipv6) != 1) return address->host;
  return {reinterpret_cast<const char*>(&ipv6), sizeof ipv6 / 2};
}

}  // namespace

void UserDirectory::adopt(const Accounts& accounts) {
  std::map<std::string, Entry> entries;
  for (const auto& [name, account] : accounts) {
    const Entry* const old = find(name);
    Entry entry = old != nullptr ? *old : Entry{};
    if (account.password_hash !=
        (entry.password ? std::optional(entry.password->hash) : std::nullopt))
      entry = {};
    if (account.password_hash && !entry.password)
      entry.password = std::make_shared<StoredPassword>(StoredPassword{*account.password_hash});
    if (!entry.user || *entry.user != account.user)
      entry.user = std::make_shared<User>(account.user);
    entries.emplace(name, std::move(entry));
  }
  entries_ = std::move(entries);
  anonymous_.reset();
}

void UserDirectory::authenticate(Credentials credentials, std::function<void(Verdict)> done) {
  if (anonymous_) return done(anonymous_);
  const std::string name = credentials.name.value_or(credentials.certified_name.value_or(""));
  const Entry* const entry = find(name);
  if (entry != nullptr && !entry->password && credentials.certified_name == name)
    return done(entry->user);
  if (!credentials.name || !credentials.password) {
    return done(refuse({Errc::forbidden,
                        "this gateway needs a user name and a password, or a user's certificate"}));
  }
  if (name.size() > max_name_bytes || credentials.password->size() > max_password_bytes)
    return done(refuse(wrong_login()));

  // A name that is not known takes as long as one that is.
  const auto stored = entry != nullptr && entry->password ? entry->password : decoy_;
  checker_.check(source_of(credentials.peer), name, stored, std::move(*credentials.password),
                 [this, name, stored, done = std::move(done)](PasswordChecker::Outcome outcome) {
                   done(conclude(name, stored, outcome));
                 });
}

Authenticator::Verdict UserDirectory::conclude(const std::string& name,
                                               const std::shared_ptr<StoredPassword>& checked,
                                               PasswordChecker::Outcome outcome) {
  if (outcome == PasswordChecker::Outcome::busy)
    return refuse({Errc::busy, "too many passwords wait to be checked"});
  // The file may have changed during the check.
  const Entry* const entry = find(name);
  if (outcome == PasswordChecker::Outcome::wrong || entry == nullptr || entry->password != checked)
    return refuse(wrong_login());
  return entry->user;
}

Authenticator::Verdict UserDirectory::refuse(Error error) {
  ++(error.code == Errc::busy ? busy_logins_ : forbidden_logins_);
  return error;
}

bool UserDirectory::is_current(const std::shared_ptr<const User>& user) const {
  const Entry* const entry = find(user->name);
  return user == (entry != nullptr ? entry->user : anonymous_);
}

const UserDirectory::Entry* UserDirectory::find(const std::string& name) const {
  const auto found = entries_.find(name);
  return found == entries_.end() ? nullptr : &found->second;
}

}  // namespace tanist::mqtt
