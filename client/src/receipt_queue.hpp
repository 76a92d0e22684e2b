#pragma once

#include <algorithm>
#include <deque>
#include <vector>

#include <tanist/publisher.hpp>

namespace tanist::client {

/// The callbacks that wait for receipts, in the order of their messages. They are kept and handed
/// over in chunks, so that settling a batch, under the client's lock, does not touch each of them.
class ReceiptQueue {
 public:
  struct Waiter {
    std::uint64_t number;  // Of the message.
    std::function<void(Receipt)> callback;
  };
  using Chunk = std::vector<Waiter>;

  std::size_t size() const { return size_; }

  void push(std::uint64_t number, std::function<void(Receipt)>&& callback) {
    if (chunks_.empty()) chunks_.emplace_back();
    if (chunks_.back().size() == chunk_size) chunks_.emplace_back().reserve(chunk_size);
    chunks_.back().push_back({number, std::move(callback)});
    ++size_;
  }

  /// Removes those of the messages before `end`.
  std::vector<Chunk> take_before(std::uint64_t end) {
    std::vector<Chunk> taken;
    while (!chunks_.empty() && chunks_.front().front().number < end) {
      Chunk& first = chunks_.front();
      if (first.back().number < end) {
        taken.push_back(std::move(first));
        chunks_.pop_front();
      } else {
        const auto later = std::ranges::lower_bound(first, end, {}, &Waiter::number);
        taken.emplace_back(std::make_move_iterator(first.begin()), std::make_move_iterator(later));
        first.erase(first.begin(), later);
      }
      size_ -= taken.back().size();
    }
    return taken;
  }

 private:
  static constexpr std::size_t chunk_size = 128;

  std::deque<Chunk> chunks_;  // None is empty.
  std::size_t size_ = 0;
};

}  // namespace tanist::client
