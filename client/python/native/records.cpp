#include "client/python/native/records.hpp"

#include <pybind11/stl.h>

#include <array>
#include <cmath>

#include "client/python/native/waiting.hpp"

namespace tanist::python {
namespace {

/// One of the package's public types.
py::object make(const char* type, const auto&... fields) {
  static py::handle package;  // It stays loaded until the process ends.
  if (!package) package = py::module_::import("tanist").release();
  const py::object maker = package.attr(type);
  const py::tuple arguments = py::make_tuple(fields...);
  PyObject* made =
      or_hang_at_exit([&] { return PyObject_CallObject(maker.ptr(), arguments.ptr()); });
  if (made == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(made);
}

py::object name_or_none(const std::string& name) {
  return name.empty() ? py::none() : to_python(name);
}

py::object limit_of(std::optional<std::uint64_t> limit) {
  return limit == Retention::unlimited ? py::cast(HUGE_VAL) : py::cast(limit);
}

py::object seconds_of(std::optional<std::chrono::microseconds> time) {
  if (!time) return py::none();
  return py::float_(time == Retention::forever ? HUGE_VAL
                                               : std::chrono::duration<double>(*time).count());
}

py::object limits_of(const Retention& keep) {
  return make("Retention", limit_of(keep.messages), limit_of(keep.bytes), seconds_of(keep.age));
}

}  // namespace

py::object to_python(std::string_view text) {
  return py::reinterpret_steal<py::object>(
      PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "surrogateescape"));
}

py::object to_python(std::chrono::system_clock::time_point time) {
  // A double holds the microseconds exactly, but not the nanoseconds.
  return seconds_of(std::chrono::floor<std::chrono::microseconds>(time.time_since_epoch()));
}

py::object to_python(const Exception& error) {
  constexpr std::array types{"InvalidError",   "RejectedError", "UnreachableError",
                             "LaggingError",   "ClosedError",   "CallbackError",
                             "ForbiddenError", "BusyError",     "FailedError"};
  return make(types.at(static_cast<std::size_t>(error.kind())),
              to_python(std::string_view(error.what())));
}

py::object to_python(const Receipt& receipt) {
  static py::handle committed;  // Looking a status up takes as long as all the rest.
  if (!committed) committed = make("Status", to_string(Status::committed)).release();
  if (receipt.status == Status::committed) return make("Receipt", committed, receipt.offset);
  return make("Receipt", make("Status", to_string(receipt.status)), receipt.offset,
              name_or_none(receipt.cause));
}

py::object to_python(Role role) { return make("Role", to_string(role)); }

py::object to_python(const RoleChange& change) {
  return make("RoleChange", to_python(change.role), name_or_none(change.owner));
}

py::object to_python(const OwnerChange& change) {
  return make("OwnerChange", change.topic, change.offset, name_or_none(change.owner),
              name_or_none(change.previous), to_string(change.cause));
}

py::object to_python(const ConnectionChange& change) {
  return make("ConnectionChange", change.connected, change.epoch, change.leader,
              to_python(change.endpoint));
}

py::object to_python(const Shortfall& shortfall) {
  return make("Shortfall", shortfall.after, shortfall.before);
}

py::object to_python(const Gap& gap) {
  return make("Gap", gap.topic, gap.from, gap.to, to_string(gap.cause));
}

py::object to_python(const Rewind& rewind) {
  return make("Rewind", rewind.topic, rewind.from, rewind.to);
}

py::object to_python(const RingMessage& message) {
  return make("RingMessage", py::bytes(message.payload), message.number, message.missed,
              message.is_key, message.lost, message.undone);
}

py::object to_python(const RingContents& contents) {
  return make("RingContents", contents.capacity_bytes, contents.used_bytes, contents.first_number,
              contents.next_number, contents.lost, contents.undone);
}

py::object to_python(const RingStatus& ring) {
  return make("RingStatus", ring.name, ring.owner, ring.mode, ring.file_bytes, ring.writer_pid,
              to_python(ring.contents), name_or_none(ring.problem));
}

py::object to_python(const BrokerStatus& broker) {
  return make("BrokerStatus", broker.id, to_string(broker.role), broker.lag,
              to_python(broker.endpoint), name_or_none(broker.version), broker.subscriptions,
              broker.voter, broker.joining, broker.caught_up);
}

py::object to_python(const ClusterWarning& warning) {
  return make("ClusterWarning", to_string(warning.severity), warning.code, warning.problem,
              warning.risk, warning.remedy);
}

py::object to_python(const ClusterStatus& cluster) {
  return make("ClusterStatus", cluster.epoch, cluster.leader, to_python(cluster.brokers),
              cluster.level, to_python(cluster.warnings), cluster.reporter);
}

py::object to_python(const ClaimStatus& claim) {
  return make("ClaimStatus", claim.publisher, claim.strength, claim.shared, claim.live,
              to_python(claim.role));
}

py::object to_python(const Ownership& ownership) {
  return make("Ownership", ownership.owner, to_python(ownership.claims),
              to_python(ownership.last_handover));
}

py::object to_python(const LimitSources& sources) {
  return make("LimitSources", name_or_none(sources.messages), name_or_none(sources.bytes),
              name_or_none(sources.age));
}

py::object to_python(const PatternRetention& pattern) {
  const Retention& keep = pattern.retention;
  return make("PatternRetention", pattern.pattern, limit_of(keep.messages), limit_of(keep.bytes),
              seconds_of(keep.age));
}

py::object to_python(const TopicStatus& topic) {
  return make("TopicStatus", topic.topic, topic.first_offset, topic.next_offset, topic.publishers,
              topic.shared, topic.owner, topic.bytes, limits_of(topic.retention), topic.exists,
              to_python(topic.sources), to_python(topic.oldest_at), topic.cut_messages,
              to_python(topic.last_cut_at), topic.held_by, topic.relayed);
}

py::object to_python(const DurableStatus& durable) {
  return make("DurableStatus", durable.name, durable.topic, durable.holder, durable.subscribers,
              durable.lag, durable.hold, seconds_of(durable.lag_time), durable.lost, durable.fill);
}

py::object to_python(const GroupStatus& group) {
  return make("GroupStatus", group.name, group.topic, group.workers, group.waiting,
              group.in_progress, group.retrying, group.dead, group.done, seconds_of(group.oldest),
              group.fill, name_or_none(group.order_by), group.order_by_topic, group.attempts,
              seconds_of(group.backoff), seconds_of(group.job_timeout), group.dead_letter);
}

py::object to_python(const JobReport& report) {
  return make("JobReport", report.topic, report.offset, report.attempt,
              make("JobOutcome", to_string(report.outcome)), name_or_none(report.error));
}

py::object to_python(const Activity& activity) {
  return make("Activity", to_python(activity.topic), to_string(activity.duty),
              to_python(activity.role), to_python(activity.name), activity.progress, activity.lag);
}

py::object to_python(const ClientStatus& client) {
  return make("ClientStatus", client.name, client.host, client.pid, client.answered,
              to_python(client.activities), client.omitted);
}

}  // namespace tanist::python
