#include "client/python/native/event_queue.hpp"

#include <algorithm>

#include "client/python/native/module.hpp"

namespace tanist::python {
namespace {

constexpr std::size_t max_superseded = 1024;
constexpr std::size_t max_batch = 1024;

}  // namespace

void EventQueue::post(CallbackId id, LazyObject argument, bool is_droppable) {
  const std::lock_guard lock(mutex_);
  if (is_closed_) return;
  if (is_droppable) {
    ++droppable_;
    ++droppable_of_[id];
  }
  if (droppable_ - droppable_of_.size() > max_superseded) {
    const auto oldest = std::ranges::find_if(events_, [this](const Event& event) {
      return event.is_droppable && droppable_of_.at(event.id) > 1;
    });
    forget(*oldest);
    events_.erase(oldest);
  }
  events_.push_back({id, std::move(argument), is_droppable});
  posted_.notify_one();
}

void EventQueue::forget(const Event& event) {
  if (!event.is_droppable) return;
  --droppable_;
  if (--droppable_of_.at(event.id) == 0) droppable_of_.erase(event.id);
}

py::list EventQueue::take() {
  std::vector<Event> taken;
  {
    const WithoutGil released;
    std::unique_lock lock(mutex_);
    posted_.wait(lock, [this] { return is_closed_ || !events_.empty(); });
    for (; !events_.empty() && taken.size() < max_batch; events_.pop_front()) {
      forget(events_.front());
      taken.push_back(std::move(events_.front()));
    }
  }
  py::list batch;
  for (const Event& event : taken) batch.append(py::make_tuple(event.id, event.argument()));
  return batch;
}

void EventQueue::close() {
  const std::lock_guard lock(mutex_);
  is_closed_ = true;
  posted_.notify_one();
}

void bind_event_queue(py::module_& module) {
  py::class_<EventQueue, std::shared_ptr<EventQueue>>(module, "EventQueue")
      .def(py::init())
      .def("post",
           [](EventQueue& self, CallbackId id) { self.post(id, [] { return py::none(); }); })
      .def("take", &EventQueue::take)
      .def("close", &EventQueue::close);
}

}  // namespace tanist::python
