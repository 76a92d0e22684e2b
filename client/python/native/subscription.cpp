#include "client/python/native/pipelined.hpp"

namespace tanist::python {
namespace {

/// What the library's callbacks reach. Those that are in order with the messages run
/// inside `next`, under the GIL, so `events` needs no lock.
struct Inbound : Signals {
  std::vector<LazyObject> events;
};

class SubscriptionHandle : public PipelinedHandle<Subscription> {
 public:
  SubscriptionHandle(Subscription opening, const ClientHandle& client,
                     std::shared_ptr<Inbound> inbound, Closing closing, bool has_windows)
      : PipelinedHandle(std::move(opening), client, inbound, std::move(closing)),
        inbound_(std::move(inbound)),
        has_windows_(has_windows) {}

  /// A message or a window, or None. If events come first, a pair of the events and that.
  py::object poll() {
    py::object item = py::none();
    try {
      if (!is_stopped_) item = take();
    } catch (const Exception&) {
      if (inbound_->events.empty()) throw;  // Otherwise the next call will.
    }
    if (inbound_->events.empty()) return item;
    py::list events;
    for (const LazyObject& event : std::exchange(inbound_->events, {})) events.append(event());
    return py::make_tuple(events, item);
  }

  /// As `poll`, but it waits until the subscription is readable.
  py::object next(py::handle seconds) {
    const Timeout timeout = to_timeout(seconds);
    const std::uint64_t seen = notifier().count();
    py::object item = poll();
    if (!item.is_none() || !is_open()) return item;
    if (timeout || is_main_thread()) {
      wait_for(timeout, [&](milliseconds time) { return notifier().wait(seen, time); });
    } else {
      // Thousands of idle callbacks' threads must not take the GIL to look for signals.
      const WithoutGil released;
      notifier().wait(seen, std::chrono::hours(1));
    }
    return poll();
  }

  bool is_open() const { return (*this)->is_open() && !is_stopped_; }

  /// Gives no more, and wakes those who wait. Messages can still be acknowledged.
  void stop() {
    is_stopped_ = true;
    notifier().notify();
  }

 private:
  py::object take() const {
    if (!has_windows_) {
      std::optional<Message> message = (*this)->next(milliseconds::zero());
      return message ? py::cast(Received{std::move(*message)}) : py::none();
    }
    const std::optional<Window> window = (*this)->next_window(milliseconds::zero());
    if (!window) return py::none();
    py::list messages;
    for (const Message& message : *window) messages.append(Received{message});
    return messages;
  }

  std::shared_ptr<Inbound> inbound_;
  bool has_windows_;
  bool is_stopped_ = false;
};

ReadFrom to_read_from(py::handle given) {
  const std::string choices = R"(read_from must be "leader", "any" or a broker's id, not )";
  if (given.is_none()) return ViaLeader{};
  if (py::isinstance<py::str>(given)) {
    if (given.equal(py::str("leader"))) return ViaLeader{};
    if (given.equal(py::str("any"))) return ViaAny{};
    throw Exception(Exception::Kind::invalid, choices + std::string(py::repr(given)));
  }
  // True would pass for broker 1.
  if (py::isinstance<py::bool_>(given) || PyIndex_Check(given.ptr()) == 0)
    throw py::type_error(choices + Py_TYPE(given.ptr())->tp_name);
  ViaBroker broker;
  Keywords::convert(given, "read_from", broker.id);
  return broker;
}

std::unique_ptr<SubscriptionHandle> open_subscription(const ClientHandle& client, py::handle topic,
                                                      EventQueue& queue, const py::kwargs& given) {
  const Keywords keywords(given);
  SubscribeOptions options{to_start(given)};
  options.until = to_time(keywords, "until");
  options.read_from = to_read_from(given["read_from"]);
  keywords.read("hold", options.hold);
  keywords.read("history", options.history);
  keywords.read("buffer_bytes", options.buffer_bytes);
  keywords.read("max_lag", options.max_lag);
  keywords.read("durable", options.durable);
  keywords.read("manual_ack", options.manual_ack);
  keywords.read("lease", options.lease);
  // Only the Python side knows when a message or a gap has reached the application.
  options.manual_ack = true;
  options.manual_gap_ack = keywords.get<bool>("gaps");
  options.slow = static_cast<Slow>(to_choice(keywords, "slow", {"lossless", "latest", "fail"}));
  if (keywords.get<bool>("own_connection")) options.isolation = Isolation::connection;
  queue.forward(keywords, "on_role", options.on_role);

  const auto inbound = std::make_shared<Inbound>();
  const auto keep = [inbound](const auto& event) {
    inbound->events.emplace_back([event] { return to_python(event); });
  };
  options.on_open = [inbound] { inbound->on_open(); };
  options.on_readable = [inbound] { inbound->notifier.notify(); };
  if (keywords.get<bool>("gaps")) options.on_gap = keep;
  if (keywords.get<bool>("deletions")) options.on_deleted = keep;
  if (keywords.get<bool>("owners")) options.on_owner = keep;
  options.on_rewind = keep;
  // These two carry nothing, so the event is only whether the subscription ends there.
  options.on_caught_up = [inbound] {
    inbound->events.emplace_back([] { return py::bool_(false); });
  };
  options.on_end = [inbound] { inbound->events.emplace_back([] { return py::bool_(true); }); };

  const std::string name = to_name(topic, "topic");
  Closing closing{[](Task task) { task(); }, false};  // Without a claim, closing waits for nothing.
  if (!options.durable.empty()) {
    await_closing(client, name);
    closing = closing_of_claim(client, name, keywords);
  }
  return std::make_unique<SubscriptionHandle>(client->subscribe_async(name, std::move(options)),
                                              client, inbound, std::move(closing),
                                              !given["history"].is_none());
}

}  // namespace

void bind_subscription(py::module_& module) {
  using Self = SubscriptionHandle;
  bind_pipelined(py::class_<Self>(module, "Subscription"))
      .def(py::init(&open_subscription))
      .def("poll", &Self::poll)
      .def("next", &Self::next)
      .def("ack_gap",
           [](const Self& self, const std::string& topic, std::uint64_t from, std::uint64_t to) {
             self->ack({topic, from, to});
           })
      .def("is_open", &Self::is_open)
      .def("stop", &Self::stop)
      .def("note_closing", &Self::note_closing)
      .def("role", [](const Self& self) { return to_python(self->role()); })
      .def("start_offset", [](const Self& self) { return self->start_offset(); })
      .def("live_offset", [](const Self& self) { return self->live_offset(); })
      .def("close", &Self::close);
}

}  // namespace tanist::python
