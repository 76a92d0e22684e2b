#pragma once

#include <list>
#include <map>
#include <optional>

#include "client/mqtt/access/passwords.hpp"
#include "coordination/transport/background_thread.hpp"

namespace tanist::mqtt {

struct StoredPassword {
  std::string hash;
  std::optional<Fingerprint> verified{};  // So that a fleet's reconnect costs no slow hash.
};

/// Checks passwords one at a time on a thread of its own. The clients' hosts take turns, so one
/// that guesses delays each check of another's by one of its own. Loop thread only. Borrows `loop`,
/// which must not run once this is destroyed.
class PasswordChecker {
 public:
  enum class Outcome { right, wrong, busy };
  using Done = std::function<void(Outcome)>;

  explicit PasswordChecker(transport::Loop& loop) : thread_(loop) {}

  /// Calls `done` once, which may be inside this call.
  void check(const std::string& host, const std::string& name,
             std::shared_ptr<StoredPassword> stored, std::string password, Done done);

 private:
  struct Check {
    std::string name;
    std::shared_ptr<StoredPassword> stored;
    std::string password;
    Fingerprint fingerprint;
    std::vector<Done> waiters;  // A fleet with one password needs one check.
  };
  using Queues = std::map<std::string, std::list<Check>>;  // By host. None is empty.

  void enqueue(const std::string& host, Check check);
  void begin_next();
  void finish(Queues::iterator queue, bool is_right);

  Queues queues_;
  std::size_t checks_ = 0;
  std::string last_host_;     // Whose turn it is, or was.
  bool is_checking_ = false;  // The first of that host's queue.
  transport::BackgroundThread thread_;
};

}  // namespace tanist::mqtt
