#include "client/python/native/claim.hpp"
#include "client/python/native/pipelined.hpp"

namespace tanist::python {
namespace {

class PublisherHandle : public PipelinedHandle<Publisher> {
 public:
  PublisherHandle(Publisher opening, const ClientHandle& client, std::shared_ptr<Signals> signals,
                  Closing closing, EventQueue& queue, Ack ack)
      : PipelinedHandle(std::move(opening), client, std::move(signals), std::move(closing)),
        queue_(queue.shared_from_this()),
        ack_(ack) {}

  bool has_room() const { return (*this)->wait_for_room(milliseconds::zero()); }

  py::object publish(py::handle payload, py::handle headers, py::handle key,
                     py::handle mark) const {
    const Payload bytes(payload);
    const MessageOptions options = options_of(headers, key, mark);
    await_room();
    if (ack_ == Ack::none) return to_python((*this)->publish(bytes.view(), options));

    const auto promised = std::make_shared<std::promise<Receipt>>();
    std::future<Receipt> receipt = promised->get_future();
    (*this)->publish_async(bytes.view(), options,
                           [promised](Receipt given) { promised->set_value(std::move(given)); });
    wait_for(std::nullopt, receipt);
    return to_python(receipt.get());
  }

  void send(py::handle payload, py::handle headers, py::handle key, py::handle mark,
            std::optional<CallbackId> id) const {
    const Payload bytes(payload);
    const MessageOptions options = options_of(headers, key, mark);
    std::function<void(Receipt)> on_receipt;
    if (id) {
      on_receipt = [queue = queue_, id = *id](Receipt given) {
        queue->post(id, [receipt = std::move(given)] { return to_python(receipt); });
      };
    }
    await_room();
    (*this)->publish_async(bytes.view(), options, std::move(on_receipt));
  }

  bool flush(py::handle timeout) const {
    return wait_for(to_timeout(timeout), in_background([held = shared()] { held->flush(); }));
  }

 private:
  static MessageOptions options_of(py::handle headers, py::handle key, py::handle mark) {
    MessageOptions options{to_headers(headers), is_key(key)};
    Keywords::convert(mark, "mark", options.mark);
    return options;
  }

  /// Ends with the GIL held since the last look, so that no other thread has taken the room.
  void await_room() const {
    while (!has_room())
      wait_for(std::nullopt, [this](milliseconds time) { return (*this)->wait_for_room(time); });
  }

  std::shared_ptr<EventQueue> queue_;
  Ack ack_;
};

std::unique_ptr<PublisherHandle> open_publisher(const ClientHandle& client, py::handle topic,
                                                EventQueue& queue, const py::kwargs& given) {
  const Keywords keywords(given);
  PublisherOptions options;
  read_claim(keywords, queue, options);
  keywords.read("shared", options.shared);
  keywords.read("relay", options.relay);
  keywords.read("deadline", options.deadline);
  keywords.read("gapless", options.gapless);
  keywords.read("replay_bytes", options.replay_bytes);
  keywords.read("linger", options.linger);
  keywords.read("timeout", options.timeout);
  keywords.read("max_unanswered_bytes", options.max_unanswered_bytes);
  options.ack = static_cast<Ack>(to_choice(keywords, "ack", {"committed", "none"}));
  queue.forward(keywords, "on_shortfall", options.on_shortfall);
  const auto signals = std::make_shared<Signals>();
  options.on_open = [signals] { signals->on_open(); };

  const std::string name = to_name(topic, "topic");
  await_closing(client, name);
  // Neither waits. With `Ack::none` nobody need ask for the outcome, so a refusal goes to
  // `on_error`.
  Publisher opening = options.ack == Ack::none ? client->publisher(name, options)
                                               : client->publisher_async(name, options);
  return std::make_unique<PublisherHandle>(std::move(opening), client, signals,
                                           closing_of_claim(client, name, keywords), queue,
                                           options.ack);
}

}  // namespace

void bind_publisher(py::module_& module) {
  bind_pipelined(bind_claim<PublisherHandle>(module, "Publisher"))
      .def(py::init(&open_publisher))
      .def("has_room", &PublisherHandle::has_room)
      .def("publish", &PublisherHandle::publish)
      .def("send", &PublisherHandle::send)
      .def("flush", &PublisherHandle::flush)
      .def("unstored", [](const PublisherHandle& self) { return self->unstored(); });
}

}  // namespace tanist::python
