#include "client/python/native/mailbox.hpp"

#include <algorithm>

#include "client/python/native/module.hpp"

namespace tanist::python {
namespace {

constexpr std::size_t max_waiting_news = 1024;
constexpr std::size_t most_taken = 1024;

}  // namespace

void Mailbox::post(Token token, Letter letter) {
  const std::lock_guard lock(mutex_);
  if (!is_closed_) items_.push_back({{token, std::move(letter)}, false});
  posted_.notify_one();
}

void Mailbox::post_news(Token token, Letter letter) {
  const std::lock_guard lock(mutex_);
  if (is_closed_) return;
  if (news_ == max_waiting_news) {
    items_.erase(std::ranges::find(items_, true, &std::pair<Item, bool>::second));
  } else {
    ++news_;
  }
  items_.push_back({{token, std::move(letter)}, true});
  posted_.notify_one();
}

py::list Mailbox::take() {
  std::vector<Item> taken;
  {
    const WithoutGil released;
    std::unique_lock lock(mutex_);
    posted_.wait(lock, [this] { return is_closed_ || !items_.empty(); });
    for (; !items_.empty() && taken.size() < most_taken; items_.pop_front()) {
      taken.push_back(std::move(items_.front().first));
      news_ -= items_.front().second ? 1U : 0U;
    }
  }
  py::list letters;
  for (const auto& [token, letter] : taken) letters.append(py::make_tuple(token, letter()));
  return letters;
}

void Mailbox::close() {
  const std::lock_guard lock(mutex_);
  is_closed_ = true;
  posted_.notify_one();
}

void bind_mailbox(py::module_& module) {
  py::class_<Mailbox, std::shared_ptr<Mailbox>>(module, "Mailbox")
      .def(py::init())
      .def("post", [](Mailbox& self, Token token) { self.post(token, [] { return py::none(); }); })
      .def("take", &Mailbox::take)
      .def("close", &Mailbox::close);
}

}  // namespace tanist::python
