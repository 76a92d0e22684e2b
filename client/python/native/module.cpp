#include "client/python/native/module.hpp"

#include <pthread.h>

#include "client/python/native/records.hpp"
#include "client/python/native/wakeups.hpp"

namespace tanist::python {
namespace {

void translate(std::exception_ptr thrown) {  // NOLINT: pybind11 passes it by value.
  try {
    std::rethrow_exception(std::move(thrown));
  } catch (const Exception& error) {
    const py::object raised = to_python(error);
    PyErr_SetObject(py::type::handle_of(raised).ptr(), raised.ptr());
  } catch (const UsedAfterFork& error) {
    PyErr_SetString(py::module_::import("tanist._errors").attr("ForkError").ptr(), error.what());
  }
}

}  // namespace

PYBIND11_MODULE(_native, module) {
  ::pthread_atfork(nullptr, nullptr, ForkGuard::note_fork);
  py::register_local_exception_translator(translate);
  module.attr("version") = TANIST_VERSION;
  module.def("check_timeout", [](py::handle seconds) { to_timeout(seconds); });
  py::class_<Wakeups, std::shared_ptr<Wakeups>>(module, "Wakeups")
      .def(py::init())
      .def("descriptor", &Wakeups::descriptor)
      .def("take", &Wakeups::take);
  bind_message(module);
  bind_event_queue(module);
  bind_client(module);
  bind_publisher(module);
  bind_subscription(module);
  bind_replier(module);
  bind_worker(module);
  bind_ring(module);
  bind_backup(module);
}

}  // namespace tanist::python
