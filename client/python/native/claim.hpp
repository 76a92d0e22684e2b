#pragma once

#include "client/python/native/module.hpp"

// What publishers and repliers have in common.
namespace tanist::python {

void read_claim(const Keywords& keywords, EventQueue& queue, auto& options) {
  keywords.read("name", options.name);
  keywords.read("strength", options.strength);
  keywords.read("lease", options.lease);
  queue.forward(keywords, "on_role", options.on_role);
}

template <class Claim>
py::class_<Claim> bind_claim(py::module_& module, const char* name) {
  const auto set_strength = [](const Claim& self, py::handle strength) {
    self.call([wanted = to_strength(strength)](auto& claim) { claim.set_strength(wanted); });
  };
  return py::class_<Claim>(module, name)
      .def("role", [](const Claim& self) { return to_python(self->role()); })
      .def("set_strength", set_strength)
      .def("note_closing", &Claim::note_closing)
      .def("close", &Claim::close);
}

}  // namespace tanist::python
