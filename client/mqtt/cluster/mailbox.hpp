#pragma once

#include <mutex>
#include <unordered_map>
#include <vector>

#include "coordination/transport/loop.hpp"

namespace tanist::mqtt {

/// Carries the client library's callbacks from its threads to the loop, many at each wake-up. Mail
/// for a recipient that has gone is dropped. It is as bounded as those callbacks are.
class Mailbox : public std::enable_shared_from_this<Mailbox> {
 public:
  /// Any thread may hold one, and the mailbox must outlive its use.
  template <class T>
  struct Address {
    Mailbox* mailbox;
    std::uint64_t number;

    /// Calls `action(T&)` on the loop.
    void post(auto action) const {
      mailbox->post(number, [action = std::move(action)](void* recipient) mutable {
        action(*static_cast<T*>(recipient));
      });
    }
  };

  /// A member of `T`, which gives it an address for as long as it lives. Loop thread only.
  template <class T>
  class Slot {
   public:
    Slot(Mailbox& mailbox, T* owner) : address_{&mailbox, ++mailbox.numbers_} {
      mailbox.recipients_.emplace(address_.number, owner);
    }
    Slot(const Slot&) = delete;
    Slot& operator=(const Slot&) = delete;
    ~Slot() { address_.mailbox->recipients_.erase(address_.number); }

    Address<T> address() const { return address_; }

   private:
    Address<T> address_;
  };

  explicit Mailbox(transport::Loop& loop) : loop_(loop) {}

 private:
  using Letter = std::pair<std::uint64_t, std::function<void(void*)>>;

  void post(std::uint64_t number, std::function<void(void*)> action) {
    std::unique_lock lock(mutex_);
    letters_.emplace_back(number, std::move(action));
    const bool is_first = letters_.size() == 1;
    lock.unlock();
    if (is_first) loop_.post([self = shared_from_this()] { self->deliver(); });
  }

  void deliver() {
    std::unique_lock lock(mutex_);
    const std::vector<Letter> letters = std::exchange(letters_, {});
    lock.unlock();
    for (const auto& [number, action] : letters) {
      if (const auto found = recipients_.find(number); found != recipients_.end())
        action(found->second);
    }
  }

  transport::Loop& loop_;
  std::unordered_map<std::uint64_t, void*> recipients_;
  std::uint64_t numbers_ = 0;
  std::mutex mutex_;
  std::vector<Letter> letters_;
};

}  // namespace tanist::mqtt
