#include <cmath>

#include "client/python/native/module.hpp"

namespace tanist::python {
namespace {

std::unique_ptr<ClientHandle> open_client(py::handle zookeeper, EventQueue& queue,
                                          const py::kwargs& given) {
  const Keywords keywords(given);
  ClientOptions options;
  keywords.read("name", options.name);
  keywords.read("timeout", options.timeout);
  keywords.read("key_file", options.key_file);
  keywords.read("warm_connections", options.warm_connections);
  queue.forward(keywords, "on_connection", options.on_connection);
  queue.forward(keywords, "on_error", options.on_error);
  const milliseconds timeout = options.timeout;
  return std::make_unique<ClientHandle>(
      Connection(Client(to_name(zookeeper, "zookeeper"), std::move(options)),
                 queue.shared_from_this(), timeout));
}

Received request(const ClientHandle& client, py::handle topic, py::handle payload,
                 py::handle headers, py::handle timeout) {
  return {client.call([name = to_name(topic, "topic"), bytes = std::string(Payload(payload).view()),
                       options = RequestOptions{to_headers(headers), to_timeout(timeout)}](
                          Client& asked) { return asked.request(name, bytes, options); })};
}

Retention changes_in(const py::kwargs& given) {
  const Keywords keywords(given);
  const auto is_unlimited = [&](const char* name) {
    return py::object(given[name]).equal(py::float_(INFINITY));
  };
  const auto is_default = [&](const char* name) {
    return py::object(given[name]).equal(py::str("default"));
  };
  const auto limit = [&](const char* name) -> std::optional<std::uint64_t> {
    if (is_default(name)) return Retention::inherited;
    return is_unlimited(name) ? Retention::unlimited
                              : keywords.get<std::optional<std::uint64_t>>(name);
  };
  Retention changes{limit("messages"), limit("bytes"), Retention::inherited_age};
  if (!is_default("age")) changes.age = keywords.get<Timeout>("age");
  if (is_unlimited("age")) changes.age = Retention::forever;
  return changes;
}

py::object set_retention(const ClientHandle& client, py::handle topic, const py::kwargs& given) {
  return to_python(client.call(&Client::set_retention, to_name(topic, "topic"), changes_in(given)));
}

py::object set_pattern_retention(const ClientHandle& client, py::handle pattern,
                                 const py::kwargs& given) {
  return to_python(
      client.call(&Client::set_pattern_retention, to_name(pattern, "pattern"), changes_in(given)));
}

void seek_durable(const ClientHandle& client, py::handle name, const py::kwargs& given) {
  client.call(&Client::seek_durable, to_name(name, "the name"), to_start(given));
}

py::object set_group(const ClientHandle& client, py::handle name, const py::kwargs& given) {
  const Keywords keywords(given);
  const GroupChanges changes{keywords.get<std::optional<std::uint32_t>>("attempts"),
                             keywords.get<Timeout>("backoff"),
                             keywords.get<Timeout>("job_timeout")};
  return to_python(client.call(&Client::set_group, to_name(name, "the name"), changes));
}

std::uint64_t redrive_group(const ClientHandle& client, py::handle name) {
  return client.call(&Client::redrive_group, to_name(name, "the name"));
}

void set_strength_of(const ClientHandle& client, py::handle topic, py::handle publisher,
                     py::handle strength) {
  client.call(
      [where = to_name(topic, "topic"), who = to_name(publisher, "publisher"),
       wanted = to_strength(strength)](Client& asked) { asked.set_strength(where, who, wanted); });
}

py::object diagnose(const ClientHandle& client, const py::args& given) {
  std::vector<std::string> brokers;
  for (const py::handle broker : given) brokers.push_back(to_name(broker, "a broker's address"));
  return to_python(client.call(&Client::diagnose, brokers));
}

std::uint32_t broker_id_in(const Keywords& keywords) {
  const auto id = keywords.get<std::uint64_t>("id");
  if (id <= UINT32_MAX) return static_cast<std::uint32_t>(id);
  throw Exception(Exception::Kind::invalid, "id is too large for a broker's");
}

py::object add_broker(const ClientHandle& client, EventQueue& queue, const py::kwargs& given) {
  const Keywords keywords(given);
  std::function<void(const BrokerStatus&)> report;
  queue.forward(keywords, "on_progress", report);

  // After Ctrl-C the call would go on asking in the background, for as long as the copy takes.
  const auto waiter = std::make_shared<bool>();
  const auto on_progress = [report, waiting = std::weak_ptr(waiter)](const BrokerStatus& broker) {
    if (waiting.expired()) throw Exception(Exception::Kind::closed, "nobody waits any more");
    if (report) report(broker);
  };
  return to_python(client.call(&Client::add_broker, broker_id_in(keywords),
                               AddBrokerOptions{keywords.get<bool>("learner"), on_progress}));
}

py::object remove_broker(const ClientHandle& client, const py::kwargs& given) {
  return to_python(client.call(&Client::remove_broker, broker_id_in(Keywords(given))));
}

/// A method of the client that gives a report.
auto report_of(auto method) {
  return [method](const ClientHandle& client) { return to_python(client.call(method)); };
}

/// A method of the client that takes a name, and gives nothing.
auto command_by(auto method) {
  return [method](const ClientHandle& client, py::handle name) {
    client.call(method, to_name(name, "the name"));
  };
}

}  // namespace

void bind_client(py::module_& module) {
  py::class_<ClientHandle>(module, "Client")
      .def(py::init(&open_client))
      .def("is_closing",
           [](const ClientHandle& self, py::handle topic) {
             return !self->closing_pool()->wait_until_closed(to_name(topic, "topic"),
                                                             milliseconds::zero());
           })
      .def("request", request)
      .def("status", report_of(&Client::status))
      .def("diagnose", diagnose)
      .def("topics", report_of(&Client::topics))
      .def("durables", report_of(&Client::durables))
      .def("groups", report_of(&Client::groups))
      .def("set_group", set_group)
      .def("redrive_group", redrive_group)
      .def("delete_group", command_by(&Client::delete_group))
      .def("step_down", report_of(&Client::step_down))
      .def("upgrade", report_of(&Client::upgrade))
      .def("add_broker", add_broker)
      .def("remove_broker", remove_broker)
      .def("owners",
           [](const ClientHandle& self, py::handle topic) {
             return to_python(self.call(&Client::owners, to_name(topic, "the name")));
           })
      .def("delete_topic", command_by(&Client::delete_topic))
      .def("delete_durable", command_by(&Client::delete_durable))
      .def("release_durable", command_by(&Client::release_durable))
      .def("seek_durable", seek_durable)
      .def("survey",
           [](const ClientHandle& self, py::handle seconds) {
             const milliseconds time = to_timeout(seconds).value_or(std::chrono::seconds(1));
             return to_python(self.call(&Client::survey, time));
           })
      .def("set_retention", set_retention)
      .def("set_pattern_retention", set_pattern_retention)
      .def("pattern_retentions", report_of(&Client::pattern_retentions))
      .def("set_strength", set_strength_of)
      .def("close", &ClientHandle::close);
}

}  // namespace tanist::python
