#pragma once

#include <pybind11/pybind11.h>

#include <tanist/ring.hpp>
#include <tanist/tanist.hpp>

// From the library's values to the records and exceptions that the package declares.
namespace tanist::python {

namespace py = pybind11;

/// Bytes that are not UTF-8 come through as Python's file names do.
py::object to_python(std::string_view text);
inline py::object to_python(const std::string& text) { return to_python(std::string_view(text)); }

/// In seconds since 1970.
py::object to_python(std::chrono::system_clock::time_point time);

py::object to_python(const Exception& error);
py::object to_python(const Receipt& receipt);
py::object to_python(Role role);
py::object to_python(const RoleChange& change);
py::object to_python(const OwnerChange& change);
py::object to_python(const ConnectionChange& change);
py::object to_python(const Shortfall& shortfall);
py::object to_python(const Gap& gap);
py::object to_python(const Rewind& rewind);
py::object to_python(const RingMessage& message);
py::object to_python(const RingContents& contents);
py::object to_python(const RingStatus& ring);
py::object to_python(const BrokerStatus& broker);
py::object to_python(const ClusterWarning& warning);
py::object to_python(const ClusterStatus& cluster);
py::object to_python(const ClaimStatus& claim);
py::object to_python(const Ownership& ownership);
py::object to_python(const LimitSources& sources);
py::object to_python(const TopicStatus& topic);
py::object to_python(const PatternRetention& pattern);
py::object to_python(const DurableStatus& durable);
py::object to_python(const GroupStatus& group);
py::object to_python(const JobReport& report);
py::object to_python(const Activity& activity);
py::object to_python(const ClientStatus& client);

template <class T>
py::object to_python(const std::optional<T>& value) {
  return value ? to_python(*value) : py::none();
}

template <class T>
py::list to_python(const std::vector<T>& values) {
  py::list list;
  for (const T& value : values) list.append(to_python(value));
  return list;
}

}  // namespace tanist::python
