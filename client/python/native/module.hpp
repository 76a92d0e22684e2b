#pragma once

#include "client/python/native/arguments.hpp"
#include "client/python/native/closing_pool.hpp"
#include "client/python/native/event_queue.hpp"
#include "client/python/native/handle.hpp"

// `tanist._native`, which the package wraps. Its types are in tanist/_native.pyi.
namespace tanist::python {

/// A message as Python holds it.
struct Received {
  Message message;
  ForkGuard fork_guard{};
  bool is_unpickled = false;
};

/// A client, and the queue of its callbacks, which closes after the last of them.
class Connection : public Client {
 public:
  Connection(Client client, std::shared_ptr<EventQueue> queue, milliseconds timeout)
      : Client(std::move(client)), queue_(std::move(queue)), timeout_(timeout) {}
  Connection(Connection&&) = default;
  ~Connection() { close(); }

  milliseconds timeout() const { return timeout_; }
  const std::shared_ptr<ClosingPool>& closing_pool() const { return closing_pool_; }

  bool close() {
    Client::close();
    if (queue_) queue_->close();
    return true;
  }

 private:
  std::shared_ptr<EventQueue> queue_;
  milliseconds timeout_;
  std::shared_ptr<ClosingPool> closing_pool_ = std::make_shared<ClosingPool>();
};

using ClientHandle = Handle<Connection>;

void bind_message(py::module_& module);
void bind_event_queue(py::module_& module);
void bind_client(py::module_& module);
void bind_publisher(py::module_& module);
void bind_subscription(py::module_& module);
void bind_replier(py::module_& module);
void bind_worker(py::module_& module);
void bind_ring(py::module_& module);
void bind_backup(py::module_& module);

}  // namespace tanist::python
