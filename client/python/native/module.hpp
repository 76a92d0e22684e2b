#pragma once

#include "client/python/native/arguments.hpp"
#include "client/python/native/handle.hpp"

// `tanist._native`, which the package wraps. Its types are in tanist/_native.pyi.
namespace tanist::python {

/// A message as Python holds it.
struct Received {
  Message message;
  Birthplace birthplace{};
};

void bind_message(py::module_& module);
void bind_mailbox(py::module_& module);
void bind_client(py::module_& module);
void bind_publisher(py::module_& module);
void bind_subscription(py::module_& module);
void bind_replier(py::module_& module);
void bind_ring(py::module_& module);

}  // namespace tanist::python
