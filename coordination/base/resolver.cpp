#include "coordination/base/resolver.hpp"

#include <map>
#include <mutex>
#include <system_error>
#include <thread>

#include "coordination/base/text.hpp"
#include "coordination/base/time.hpp"

namespace tanist {
namespace {

constexpr Duration shortest_refresh_interval = 250ms;

/// Beyond this, a new name makes the resolver forget all that are not being looked up.
constexpr std::size_t max_cached_names = 256;

}  // namespace

std::string Resolution::trouble(const std::string& host) const {
  return is_pending() ? fmt::format("the look-up of the host {} has had no answer", quote(host))
                      : failure;
}

struct Resolver::Cache {
  struct Entry {
    Resolution resolution;
    bool is_under_way = false;
    Instant fresh_until{};
  };

  void store(const std::string& host, const Result<std::vector<std::string>>& found) {
    const std::lock_guard lock(mutex);
    Entry& entry = entries.at(host);
    if (found) entry.resolution.addresses = *found;
    entry.resolution.failure = found ? "" : found.error().message;
    entry.is_under_way = false;
    entry.fresh_until = steady_now() + shortest_refresh_interval;
    if (on_answer) on_answer();
  }

  Families families{};
  std::mutex mutex;
  std::function<void()> on_answer;  // Empty once the resolver has gone.
  std::map<std::string, Entry> entries;
};

Resolver::Resolver(Families families, std::function<void()> on_answer)
    : cache_(std::make_shared<Cache>()) {
  cache_->families = families;
  cache_->on_answer = std::move(on_answer);
}

Resolver::~Resolver() {
  const std::lock_guard lock(cache_->mutex);
  cache_->on_answer = nullptr;
}

void Resolver::refresh(const std::string& host) {
  if (is_numeric_host(host)) return;
  std::unique_lock lock(cache_->mutex);
  if (cache_->entries.size() >= max_cached_names && !cache_->entries.contains(host))
    std::erase_if(cache_->entries, [](const auto& entry) { return !entry.second.is_under_way; });
  Cache::Entry& entry = cache_->entries[host];
  if (steady_now() < entry.fresh_until || std::exchange(entry.is_under_way, true)) return;
  lock.unlock();
  try {
    // Detached, since a look-up cannot be interrupted.
    std::thread([cache = cache_, host] {
      cache->store(host, look_up(host, cache->families));
    }).detach();
  } catch (const std::system_error& error) {
    cache_->store(host, fail(Errc::io, "cannot start a thread to look up the host {}: {}",
                             quote(host), error.what()));
  }
}

Resolution Resolver::known(const std::string& host) const {
  if (is_numeric_host(host)) return {.addresses = {host}};
  const std::lock_guard lock(cache_->mutex);
  const auto entry = cache_->entries.find(host);
  return entry == cache_->entries.end() ? Resolution{} : entry->second.resolution;
}

}  // namespace tanist
