#include "client/mqtt/access/password_checker.hpp"

#include <algorithm>

namespace tanist::mqtt {
namespace {

/// About as many as are done within the time that a client waits for its CONNACK.
constexpr std::size_t max_checks = 256;

/// Of one host, which may be a load balancer with others behind it.
constexpr std::size_t max_checks_per_name = 8;

constexpr std::size_t max_waiters_per_check = 20'000;

}  // namespace

void PasswordChecker::check(const std::string& host, const std::string& name,
                            std::shared_ptr<StoredPassword> stored, std::string password,
                            Done done) {
  const Fingerprint fingerprint = fingerprint_of(password);
  std::size_t other_guesses = 0;
  if (const auto queue = queues_.find(host); queue != queues_.end()) {
    for (Check& waiting : queue->second) {
      if (waiting.name != name) continue;
      ++other_guesses;
      if (waiting.fingerprint != fingerprint || waiting.stored != stored) continue;
      if (waiting.waiters.size() == max_waiters_per_check) return done(Outcome::busy);
      return waiting.waiters.push_back(std::move(done));
    }
  }
  // Were the right password let in ahead of its host's wrong ones, a guesser would not need to
  // wait for those, and could guess as fast as it can connect.
  if (other_guesses == 0 && stored->verified == fingerprint) return done(Outcome::right);
  if (other_guesses == max_checks_per_name) return done(Outcome::busy);
  enqueue(host, {name, std::move(stored), std::move(password), fingerprint, {std::move(done)}});
  begin_next();
}

void PasswordChecker::enqueue(const std::string& host, Check check) {
  const auto own = queues_.try_emplace(host).first;
  own->second.push_back(std::move(check));
  if (++checks_ <= max_checks) return;

  // The host with the most gives up its latest, which cannot be the one that is being checked.
  auto longest = own;
  for (auto queue = queues_.begin(); queue != queues_.end(); ++queue) {
    if (queue->second.size() > longest->second.size()) longest = queue;
  }
  const std::vector<Done> waiters = std::move(longest->second.back().waiters);
  longest->second.pop_back();
  --checks_;
  if (longest->second.empty()) queues_.erase(longest);
  for (const Done& done : waiters) done(Outcome::busy);
}

void PasswordChecker::begin_next() {
  while (!is_checking_ && !queues_.empty()) {
    auto queue = queues_.upper_bound(last_host_);
    if (queue == queues_.end()) queue = queues_.begin();
    last_host_ = queue->first;
    const Check& next = queue->second.front();
    if (next.stored->verified == next.fingerprint) {
      finish(queue, true);
      continue;
    }
    is_checking_ = true;
    thread_.run([hash = next.stored->hash,
                 password = next.password] { return verify_password(hash, password); },
                [this, queue](bool is_right) {
                  is_checking_ = false;
                  finish(queue, is_right);
                  begin_next();
                });
  }
}

void PasswordChecker::finish(Queues::iterator queue, bool is_right) {
  const Check check = std::move(queue->second.front());
  queue->second.pop_front();
  --checks_;
  if (queue->second.empty()) queues_.erase(queue);
  if (is_right) check.stored->verified = check.fingerprint;
  for (const Done& done : check.waiters) done(is_right ? Outcome::right : Outcome::wrong);
}

}  // namespace tanist::mqtt
