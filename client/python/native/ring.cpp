#include <atomic>

#include "client/python/native/module.hpp"
#include "client/python/native/records.hpp"
#include "client/python/native/ring_waiter.hpp"

namespace tanist::python {
namespace {

/// A writer or a reader. Whoever still uses it when it is closed keeps its memory mapped.
template <class T>
class RingHandle {
 public:
  explicit RingHandle(T opened) : held_(std::make_shared<T>(std::move(opened))) {}

  const std::shared_ptr<T>& get() const {
    fork_guard_.check();
    if (!held_) throw Exception(Exception::Kind::closed, "the ring is closed");
    return held_;
  }

  void close() {
    if constexpr (std::is_same_v<T, RingWriter>) {
      if (held_ && is_same_process()) held_->close();
    }
    held_.reset();
  }

 protected:
  bool is_same_process() const { return fork_guard_.is_same_process(); }

 private:
  ForkGuard fork_guard_;
  std::shared_ptr<T> held_;
};

using WriterHandle = RingHandle<RingWriter>;

struct Reservation {
  std::shared_ptr<RingWriter> writer;
  std::span<char> bytes;
};

class ReaderHandle : public RingHandle<RingReader> {
 public:
  using RingHandle::RingHandle;

  py::object next(py::handle seconds) {
    const Timeout timeout = to_timeout(seconds);
    const std::shared_ptr<RingReader> reader = get();
    const std::unique_lock lock = lock_reader();
    std::optional<RingMessage> message = reader->poll();
    const auto arrives = [&](milliseconds time) {
      message = reader->next(time);
      return message || is_closed_;
    };
    if (!message) wait_for(timeout, arrives);
    return to_python(message);
  }

  /// Unlike `next(0)`, it notices a ring that is gone for good.
  py::object take() {
    const std::shared_ptr<RingReader> reader = get();
    const std::unique_lock lock = lock_reader();
    return to_python(reader->next(milliseconds::zero()));
  }

  void arm(const std::shared_ptr<Wakeups>& wakeups, Wakeups::Id id) {
    const std::shared_ptr<RingReader> reader = get();
    const std::unique_lock lock = lock_reader();
    waiter_->arm(reader->waiter(), wakeups, id);
  }

  void close() {
    is_closed_ = true;
    RingHandle::close();
    if (is_same_process()) waiter_->wake();
  }

 private:
  std::unique_lock<std::mutex> lock_reader() {
    std::unique_lock lock(reading_, std::try_to_lock);
    if (!lock) throw Exception(Exception::Kind::invalid, "another thread is using this reader");
    return lock;
  }

  const std::shared_ptr<RingWaiter> waiter_ = std::make_shared<RingWaiter>();
  std::mutex reading_;
  std::atomic<bool> is_closed_ = false;
};

std::uint64_t count_of(py::handle messages) {
  std::uint64_t count = 0;
  Keywords::convert(messages, "messages", count);
  return count;
}

std::unique_ptr<WriterHandle> open_writer(py::handle name, const py::kwargs& given) {
  const Keywords keywords(given);
  RingOptions options;
  keywords.read("capacity_bytes", options.capacity_bytes);
  keywords.read("share_with_group", options.share_with_group);
  const std::string ring = to_name(name, "name");
  const WithoutGil released;  // A large ring takes a while to make.
  return std::make_unique<WriterHandle>(RingWriter(ring, options));
}

std::unique_ptr<ReaderHandle> open_reader(py::handle name, const py::kwargs& given) {
  const auto start =
      static_cast<RingStart>(to_choice(Keywords(given), "start", {"new", "oldest", "key"}));
  return std::make_unique<ReaderHandle>(RingReader(to_name(name, "name"), start));
}

}  // namespace

void bind_ring(py::module_& module) {
  py::class_<Reservation>(module, "Reservation", py::buffer_protocol())
      .def_buffer([](const Reservation& self) {
        return py::buffer_info(reinterpret_cast<std::uint8_t*>(self.bytes.data()),
                               std::ssize(self.bytes));
      });
  py::class_<WriterHandle>(module, "RingWriter")
      .def(py::init(&open_writer))
      .def("max_message_bytes",
           [](const WriterHandle& self) { return self.get()->max_message_bytes(); })
      .def("write",
           [](const WriterHandle& self, py::handle payload, py::handle key) {
             const Payload bytes(payload);
             return self.get()->write(bytes.view(), is_key(key));
           })
      .def("reserve",
           [](const WriterHandle& self, py::handle size) {
             std::size_t bytes = 0;
             Keywords::convert(size, "size", bytes);
             return py::memoryview(py::cast(Reservation{self.get(), self.get()->reserve(bytes)}));
           })
      .def("commit", [](const WriterHandle& self, std::size_t size,
                        py::handle key) { return self.get()->commit(size, is_key(key)); })
      .def("note_lost", [](const WriterHandle& self,
                           py::handle messages) { self.get()->note_lost(count_of(messages)); })
      .def("note_undone", [](const WriterHandle& self,
                             py::handle messages) { self.get()->note_undone(count_of(messages)); })
      .def("close", &WriterHandle::close);
  py::class_<ReaderHandle>(module, "RingReader")
      .def(py::init(&open_reader))
      .def("next", &ReaderHandle::next)
      .def("take", &ReaderHandle::take)
      .def("arm", &ReaderHandle::arm)
      .def("close", &ReaderHandle::close);
  module.def("list_rings", [] { return to_python(interruptibly(list_rings)); });
  module.def("remove_ring", [](py::handle name) { return remove_ring(to_name(name, "name")); });
}

}  // namespace tanist::python
