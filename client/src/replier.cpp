#include "client/src/message_stream.hpp"
#include "client/src/replier_state.hpp"

namespace tanist {

Replier& Replier::operator=(Replier&& other) noexcept {
  const Replier replaced(std::exchange(state_, std::exchange(other.state_, nullptr)));
  return *this;
}

Replier::~Replier() { close(); }

Role Replier::role() const { return client::state_of(state_).role(); }

void Replier::set_strength(std::int32_t strength) {
  client::state_of(state_).set_strength(strength);
}
bool Replier::close() { return !state_ || state_->close(); }

namespace client {

ReplierState::ReplierState(std::shared_ptr<Runtime> runtime, RoleHandler on_role, Handler handler)
    : ClaimState(std::move(runtime), std::move(on_role)),
      handler_(std::move(handler)),
      worker_(runtime_->new_dispatcher()) {}

void ReplierState::open(wire::ClaimTerms terms) {
  topic_ = terms.topic;
  ClaimState::open({std::move(terms)}, /*is_awaited=*/true);
  wait_until_open();
}

void ReplierState::on(Event::What event) {
  auto* called = std::get_if<wire::Called>(&event);
  if (called == nullptr) return ClaimState::on(std::move(event));
  if (closing_) return;
  worker_->post(id_, [self = std::static_pointer_cast<ReplierState>(shared_from_this()),
                      called = std::move(*called)] { self->answer(called); });
}

void ReplierState::answer(const wire::Called& called) {
  Reply reply = "";
  bool failed = false;
  try {
    reply = handler_(MessageStream::only_message({topic_, called.caller, called.batch}));
  } catch (...) {
    reply = describe_current_exception();
    failed = true;
  }
  const Outgoing outgoing(reply.payload, {.headers = std::move(reply.headers)});
  const Lock lock = runtime_->lock();
  core().reply(id_, called.call, failed, outgoing.message());
  flush_soon();
}

void ReplierState::finish_work(Lock& lock) {
  const auto release = [self = std::static_pointer_cast<ReplierState>(shared_from_this())] {
    self->core().close(self->id_);
    self->flush_soon();
  };
  lock.unlock();
  worker_->wait_for(id_, /*discard=*/true);
  lock.lock();
  if (!worker_->is_this_thread()) return release();
  // The handler is closing its own replier, and its reply must still go first.
  worker_->post(HandleId{}, [release, runtime = runtime_] {
    const Lock guard = runtime->lock();
    release();
  });
  ClaimState::await_release(lock, steady_now());
}

}  // namespace client
}  // namespace tanist
