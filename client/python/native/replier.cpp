#include "client/python/native/claim.hpp"

namespace tanist::python {
namespace {

/// A request, whose thread in the library waits while one of Python's answers it.
struct Call {
  explicit Call(Message message) : request(std::move(message)) {}

  Message request;
  std::promise<Reply> reply;
};

std::unique_ptr<Handle<Replier>> open_replier(const ClientHandle& client, py::handle topic,
                                              EventQueue& queue, EventQueue& calls, CallbackId id,
                                              const py::kwargs& given) {
  ReplierOptions options;
  read_claim(Keywords(given), queue, options);
  const auto handler = [calls = calls.shared_from_this(), id](const Message& request) {
    auto call = std::make_shared<Call>(request);
    std::future<Reply> reply = call->reply.get_future();
    calls->post(id, [call = std::move(call)] { return py::cast(call); });
    try {
      return reply.get();
    } catch (const std::future_error&) {
      throw std::runtime_error("it is closing");
    }
  };
  return std::make_unique<Handle<Replier>>(
      client.call(&Client::replier, to_name(topic, "topic"), options, handler));
}

}  // namespace

void bind_replier(py::module_& module) {
  bind_claim<Handle<Replier>>(module, "Replier").def(py::init(&open_replier));
  py::class_<Call, std::shared_ptr<Call>>(module, "Call")
      .def("request", [](const Call& self) { return Received{self.request}; })
      .def("answer",
           [](Call& self, py::handle payload, py::handle headers) {
             self.reply.set_value(
                 {std::string(Payload(payload, "a reply").view()), to_headers(headers)});
           })
      .def("fail", [](Call& self, py::handle why) {
        self.reply.set_exception(
            std::make_exception_ptr(std::runtime_error(std::string(Payload(why).view()))));
      });
}

}  // namespace tanist::python
