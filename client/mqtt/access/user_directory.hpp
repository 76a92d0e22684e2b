#pragma once

#include "client/mqtt/access/password_checker.hpp"
#include "client/mqtt/access/users_file.hpp"

namespace tanist::mqtt {

/// The users that are in force. Until the first `adopt`, everybody is the anonymous one.
/// Loop thread only. Borrows `loop`, which must not run once this is destroyed.
class UserDirectory final : public Authenticator {
 public:
  explicit UserDirectory(transport::Loop& loop) : checker_(loop) {}

  /// A user whose account is as before stays current.
  void adopt(const Accounts& accounts);

  void authenticate(Credentials credentials, std::function<void(Verdict)> done) override;
  bool is_current(const std::shared_ptr<const User>& user) const override;

  std::size_t size() const { return entries_.size(); }
  std::uint64_t forbidden_logins() const { return forbidden_logins_; }
  std::uint64_t busy_logins() const { return busy_logins_; }

 private:
  struct Entry {
    std::shared_ptr<const User> user;
    std::shared_ptr<StoredPassword> password;  // Null for a user who needs a certificate.
  };

  const Entry* find(const std::string& name) const;
  Verdict refuse(Error error);
  Verdict conclude(const std::string& name, const std::shared_ptr<StoredPassword>& checked,
                   PasswordChecker::Outcome outcome);

  std::shared_ptr<const User> anonymous_ = std::make_shared<User>(User::anonymous());
  std::map<std::string, Entry> entries_;
  std::shared_ptr<StoredPassword> decoy_ =
      std::make_shared<StoredPassword>(StoredPassword{decoy_password_hash()});
  std::uint64_t forbidden_logins_ = 0;
  std::uint64_t busy_logins_ = 0;
  PasswordChecker checker_;
};

}  // namespace tanist::mqtt
