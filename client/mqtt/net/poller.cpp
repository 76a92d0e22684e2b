#include "client/mqtt/net/poller.hpp"

#include <sys/epoll.h>

#include <array>
#include <span>

#include <boost/asio/posix/stream_descriptor.hpp>

#include "coordination/transport/loop_impl.hpp"

namespace tanist::mqtt::net {
namespace {

/// The kernel puts those that it has reported at the back, so every socket gets its turn.
constexpr int max_events_per_turn = 128;

int open_epoll() {
  const int fd = ::epoll_create1(EPOLL_CLOEXEC);
  if (fd < 0) throw std::system_error(errno, std::generic_category(), "cannot watch sockets");
  return fd;
}

}  // namespace

class Poller::Impl : public std::enable_shared_from_this<Impl> {
 public:
  explicit Impl(transport::Loop& loop) : loop_(loop.impl()), epoll_(loop_.io, open_epoll()) {}

  bool watch(int fd, Watcher& watcher, std::uint32_t events) {
    const auto index = static_cast<std::size_t>(fd);
    if (index >= watches_.size()) watches_.resize(index + 1);
    Watch& watch = watches_[index];
    if (events != watch.events) {
      const int change = events == 0         ? EPOLL_CTL_DEL
                         : watch.events == 0 ? EPOLL_CTL_ADD
                                             : EPOLL_CTL_MOD;
      epoll_event event{.events = events, .data{.fd = fd}};
      if (::epoll_ctl(epoll_.native_handle(), change, fd, &event) != 0) return false;
    }
    watch = {&watcher, events};
    return true;
  }

  void wait() {
    epoll_.async_wait(boost::asio::posix::descriptor_base::wait_read,
                      [&loop = loop_, weak = weak_from_this()](boost::system::error_code) {
                        loop.take_turn([&] {
                          if (const auto self = weak.lock()) self->dispatch();
                        });
                      });
  }

 private:
  struct Watch {
    Watcher* watcher = nullptr;
    std::uint32_t events = 0;
  };

  void dispatch() {
    const int count = ::epoll_wait(epoll_.native_handle(), ready_.data(), max_events_per_turn, 0);
    for (const epoll_event& event :
         std::span(ready_).first(static_cast<std::size_t>(std::max(count, 0)))) {
      // An earlier watcher of this turn may have ended this one.
      const Watch watch = watches_[static_cast<std::size_t>(event.data.fd)];
      if (watch.events != 0) watch.watcher->on_ready(event.events);
    }
    wait();
  }

  transport::Loop::Impl& loop_;
  boost::asio::posix::stream_descriptor epoll_;
  std::vector<Watch> watches_;  // By descriptor.
  std::array<epoll_event, max_events_per_turn> ready_{};
};

Poller::Poller(transport::Loop& loop) : impl_(std::make_shared<Impl>(loop)) { impl_->wait(); }
Poller::~Poller() = default;

bool Poller::watch(int fd, Watcher& watcher, std::uint32_t events) {
  return impl_->watch(fd, watcher, events);
}

}  // namespace tanist::mqtt::net
