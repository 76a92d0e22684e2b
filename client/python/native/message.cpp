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

py::object sent_at(const Message& message) { return to_python(message.sent_at()); }
py::object committed_at(const Message& message) { return to_python(message.committed_at()); }

void acknowledge(const Received& self) {
  if (self.is_unpickled) {
    throw Exception(Exception::Kind::invalid,
                    "a message that was unpickled cannot be acknowledged; call ack() on the "
                    "original, in the process that received it");
  }
  self.fork_guard.check();
  self.message.ack();
}

using WallClock = std::chrono::system_clock;

std::int64_t to_pickled(WallClock::time_point time) {
  return std::chrono::nanoseconds(time.time_since_epoch()).count();
}

WallClock::time_point from_pickled(std::int64_t time) {
  return WallClock::time_point(std::chrono::nanoseconds(time));
}

/// Pickles may be kept in files, so `unpickle` has to go on taking these arguments. The class is
/// named because a job becomes a plain message.
py::tuple pickle(const Message& message) {
  const auto committed = message.committed_at();
  return py::make_tuple(
      py::type::of<Received>(),
      py::make_tuple(py::bytes(message.topic()), py::bytes(message.publisher()),
                     py::bytes(message.payload()), headers_of(message), message.is_key(),
                     message.mark(), message.offset(), to_pickled(message.sent_at()),
                     committed ? std::optional(to_pickled(*committed)) : std::nullopt));
}

Received unpickle(std::string topic, std::string publisher, const py::bytes& payload,
                  py::handle headers, bool is_key, std::optional<std::uint64_t> mark,
                  std::uint64_t offset, std::int64_t sent, std::optional<std::int64_t> committed) {
  const Payload bytes(payload);
  MessageParts parts{std::move(topic), std::move(publisher),
                     bytes.view(),     {to_headers(headers), is_key, mark},
                     offset,           from_pickled(sent)};
  if (committed) parts.committed_at = from_pickled(*committed);
  return {.message = Message(parts), .is_unpickled = true};
}

}  // namespace

void bind_message(py::module_& module) {
  py::class_<Received>(
      module, "Message", py::buffer_protocol(),
      "A message, request or reply that was delivered. It is also a read-only buffer of its "
      "payload. It stays valid after its client is closed. It can be pickled, which is what its "
      "constructor is for. Since it never changes, a copy is the message itself.")
      .def(py::init(&unpickle))
      .def("__reduce__", of_message(pickle))
      .def("__copy__", [](py::object self) { return self; })
      .def("__deepcopy__", [](py::object self, py::handle) { return self; })
      .def_buffer(buffer_of)
      .def_property_readonly(
          "payload", [](const Received& self) { return py::bytes(self.message.payload()); },
          "Returns a copy of the payload, as bytes.")
      .def_property_readonly(
          "buffer", [](const py::object& self) { return py::memoryview(self); },
          "Returns the payload without a copy, as a read-only memoryview. The view keeps the "
          "message alive, and need not be aligned.")
      .def_property_readonly("text", of_message(&Message::payload),
                             "Returns the payload decoded as UTF-8, or raises UnicodeDecodeError.")
      .def_property_readonly("topic", of_message(&Message::topic),
                             "Returns the topic that the message was published on.")
      .def_property_readonly("publisher", of_message(&Message::publisher),
                             "Returns the name of the message's sender.")
      .def_property_readonly("offset", of_message(&Message::offset),
                             "Returns the message's position in its topic, counted from 0. "
                             "Requests and replies have 0.")
      .def_property_readonly("is_key", of_message(&Message::is_key),
                             "Says whether this is a key message. A subscriber with start='key' "
                             "starts at the last one.")
      .def_property_readonly("mark", of_message(&Message::mark),
                             "Returns the mark that the publisher gave the message, which is its "
                             "position in a gapless feed, or None.")
      .def_property_readonly(
          "sent_at", of_message(sent_at),
          "Returns when the message was sent, in seconds since 1970 by its publisher's clock.")
      .def_property_readonly("committed_at", of_message(committed_at),
                             "Returns when the message was committed, in seconds since 1970 by the "
                             "leader's clock. `since` and `until` go by this time. It is None for "
                             "requests and replies, and while the leader runs Tanist 0.1.")
      .def_property_readonly(
          "headers", of_message(headers_of),
          "Returns the headers in order, as pairs of a str and bytes. A name may repeat.")
      .def("header", header_of, py::arg("name"),
           "Returns the value of the first header of that name, as bytes, or None.")
      .def("ack", acknowledge,
           "Moves a durable subscription past this message, and all before it in its topic. It "
           "does not wait, and does nothing if the subscription is not durable or is closed. "
           "Raises ForkError in a forked child, and InvalidError if the message was unpickled.")
      .def("__repr__", of_message(describe))
      .attr("__module__") = "tanist";
}

}  // namespace tanist::python
