#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>

#include "client/python/native/arguments.hpp"
#include "client/python/native/records.hpp"

namespace tanist::python {

/// Stands for one of Python's callbacks, which the library's threads must not touch.
using Token = std::uint64_t;

/// Carries the arguments of callbacks from the library's threads to one of Python's.
class Mailbox : public std::enable_shared_from_this<Mailbox> {
 public:
  /// Makes the argument, once the GIL is at hand.
  using Letter = std::function<py::object()>;

  /// For receipts and requests, which their senders bound.
  void post(Token token, Letter letter);

  /// A callback of the library's that posts its argument, if `keyword` gives a token. Beyond 1,024
  /// of these that wait, the oldest is dropped.
  template <class News>
  void forward(const Keywords& keywords, const char* keyword,
               std::function<void(const News&)>& callback) {
    const auto token = keywords.get<std::optional<Token>>(keyword);
    if (!token) return;
    callback = [self = shared_from_this(), token = *token](const News& news) {
      self->post_news(token, [news] { return to_python(news); });
    };
  }

  /// Waits for pairs of a token and an argument. Gives none once it is closed and empty.
  py::list take();
  void close();

 private:
  using Item = std::pair<Token, Letter>;

  void post_news(Token token, Letter letter);

  std::mutex mutex_;
  std::condition_variable posted_;
  std::deque<std::pair<Item, bool>> items_;  // With whether each is news.
  std::size_t news_ = 0;
  bool is_closed_ = false;
};

}  // namespace tanist::python
