#pragma once

#include "client/python/native/arguments.hpp"
#include "client/python/native/handle.hpp"
#include "client/python/native/mailbox.hpp"

// `tanist._native`, which the package wraps. Its types are in tanist/_native.pyi.
namespace tanist::python {

/// A message as Python holds it.
struct Received {
  Message message;
  Birthplace birthplace{};
};

/// A client, and the mailbox of its callbacks, which closes after the last of them.
class Connection : public Client {
 public:
  Connection(Client client, std::shared_ptr<Mailbox> mailbox)
      : Client(std::move(client)), mailbox_(std::move(mailbox)) {}
  Connection(Connection&&) = default;
  ~Connection() { finish(); }

  bool finish() {
    close();
    if (mailbox_) mailbox_->close();
    return true;
  }

 private:
  std::shared_ptr<Mailbox> mailbox_;
};

using ClientHandle = Handle<Connection>;

void bind_message(py::module_& module);
void bind_mailbox(py::module_& module);
void bind_client(py::module_& module);
void bind_publisher(py::module_& module);
void bind_subscription(py::module_& module);
void bind_replier(py::module_& module);
void bind_ring(py::module_& module);

}  // namespace tanist::python
