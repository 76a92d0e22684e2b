#include "client/python/native/module.hpp"
#include "client/python/native/records.hpp"

namespace tanist::python {
namespace {

/// A function of the message, as one of what holds it.
auto of_message(auto getter) {
  return [getter](const Received& self) { return std::invoke(getter, self.message); };
}

py::list headers_of(const Message& message) {
  py::list headers;
  for (const auto& [name, value] : message.headers())
    headers.append(py::make_tuple(to_python(name), py::bytes(value)));
  return headers;
}

py::object header_of(const Received& self, py::handle name) {
  const auto value = self.message.header(Payload(name, "a header's name").view());
  if (!value) return py::none();
  return py::bytes(*value);
}

py::str describe(const Message& message) {
  constexpr std::size_t shown_bytes = 40;
  const std::string_view payload = message.payload();
  return py::str("<tanist.Message {!r} offset {}: {!r}{}>")
      .format(message.topic(), message.offset(), py::bytes(payload.substr(0, shown_bytes)),
              payload.size() > shown_bytes ? "..." : "");
}

py::buffer_info buffer_of(const Received& self) {
  const std::string_view payload = self.message.payload();
  return {reinterpret_cast<const std::uint8_t*>(payload.data()), std::ssize(payload)};
}

double seconds_since_1970(const Message& message) {
  return std::chrono::duration<double>(message.sent_at().time_since_epoch()).count();
}

void acknowledge(const Received& self) {
  self.birthplace.check();
  self.message.ack();
}

}  // namespace

void bind_message(py::module_& module) {
  py::class_<Received>(
      module, "Message", py::buffer_protocol(),
      "One delivered message, request or reply. It is also a read-only buffer of its payload.")
      .def_buffer(buffer_of)
      .def_property_readonly(
          "payload", [](const Received& self) { return py::bytes(self.message.payload()); },
          "A copy of the payload, as bytes.")
      .def_property_readonly(
          "buffer", [](const py::object& self) { return py::memoryview(self); },
          "The payload without a copy, as a read-only memoryview. It keeps the message alive.")
      .def_property_readonly("text", of_message(&Message::payload),
                             "The payload, decoded as UTF-8.")
      .def_property_readonly("topic", of_message(&Message::topic),
                             "The topic that it was published on.")
      .def_property_readonly("publisher", of_message(&Message::publisher),
                             "The name of its sender.")
      .def_property_readonly("offset", of_message(&Message::offset),
                             "Its place in the topic, from 0.")
      .def_property_readonly("is_key", of_message(&Message::is_key),
                             "Whether a subscriber can start here with start='key'.")
      .def_property_readonly("mark", of_message(&Message::mark),
                             "Its place in a gapless feed, or None.")
      .def_property_readonly("sent_at", of_message(seconds_since_1970),
                             "As time.time() of its publisher.")
      .def_property_readonly("headers", of_message(headers_of),
                             "Pairs of a str and bytes, in order. A name may repeat.")
      .def("header", header_of, py::arg("name"),
           "The first header of that name, as bytes, or None.")
      .def("ack", acknowledge,
           "Moves a durable subscription past this message, and all before it in its topic.")
      .def("__repr__", of_message(describe))
      .attr("__module__") = "tanist";
}

}  // namespace tanist::python
