#include "client/src/claim_state.hpp"

#include "client/src/query.hpp"

namespace tanist::client {

void ClaimState::open(Outbox::Options options, bool is_awaited, std::function<void()> on_open) {
  if (options.terms.publisher.empty()) options.terms.publisher = runtime_->identity().name;
  value_of(wire::check_terms(options.terms));

  Lock lock = runtime_->lock();
  runtime_->throw_if_closed();
  id_ = core().claim(std::move(options));
  runtime_->connection().attach(id_, shared_from_this());
  is_opening_ = is_awaited;
  on_open_ = std::move(on_open);
  open_by_ = runtime_->deadline();
}

void ClaimState::wait_until_open() {
  Lock lock = runtime_->lock();
  changed_.wait_until(lock, open_by_, [this] { return role_ || ended_ || closing_; });
  if (role_) return;

  given_up_ = true;
  if (ended_ && ended_->error) throw to_exception(*ended_->error);
  runtime_->throw_if_closed();
  if (closing_) throw Exception(Exception::Kind::closed, "the claim is closed");
  const Exception late = runtime_->timed_out(runtime_->connection(), runtime_->timeout());
  core().give_up(id_, late.what());  // What was published meanwhile.
  begin_close();
  finish_work(lock);
  throw Exception(late);
}

Role ClaimState::role() {
  const Lock lock = runtime_->lock();
  return ended_ ? Role::standby : role_.value_or(Role::standby);
}

void ClaimState::set_strength(std::int32_t strength) {
  if (const Lock lock = runtime_->lock(); closing_ || ended_)
    throw Exception(Exception::Kind::closed, "the claim is closed");
  ask_for<wire::Done>(*runtime_, wire::AskSetStrength{id_, "", "", strength});
}

void ClaimState::await_release(Lock& lock, Instant deadline) {
  if (role_ && !given_up_)
    changed_.wait_until(lock, deadline, [this] { return ended_.has_value(); });
  given_up_ = true;
}

void ClaimState::on(Event::What event) {
  changed_.notify_all();
  if (auto* ended = std::get_if<Ended>(&event)) {
    ended_ = std::move(*ended);
    if (ended_->error && !closing_ && !is_opening_)
      runtime_->dispatcher().post_error(to_exception(*ended_->error));
  }
  auto* changed = std::get_if<RoleChanged>(&event);
  if (on_open_ && (changed != nullptr || ended_))
    runtime_->dispatcher().post(
        id_, [self = shared_from_this(), on_open = std::exchange(on_open_, nullptr)] {
          self->runtime_->dispatcher().call(on_open);
        });
  if (changed == nullptr || given_up_) return;
  is_opening_ = false;
  role_ = changed->owns ? Role::owner : Role::standby;
  if (!on_role_) return;
  runtime_->dispatcher().post_notification(id_, shared_from_this(), on_role_,
                                           RoleChange{*role_, changed->owner});
}

}  // namespace tanist::client
