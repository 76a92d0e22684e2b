#include "client/src/query.hpp"

namespace tanist::client {
namespace {

struct QueryState final : Handle {
  void on(Event::What event) override {
    if (auto* answer = std::get_if<wire::Report>(&event)) report = std::move(*answer);
    if (auto* ended = std::get_if<Ended>(&event)) error = std::move(ended->error);
    changed.notify_all();
  }

  void begin_close() override {}

  std::condition_variable changed;
  std::optional<wire::Report> report;
  std::optional<Error> error;
};

}  // namespace

wire::Report ask(Runtime& runtime, wire::Question question) {
  const auto state = std::make_shared<QueryState>();
  Lock lock = runtime.lock();
  runtime.throw_if_closed();
  const HandleId id = runtime.core().ask(std::move(question));
  runtime.attach(id, state);
  state->changed.wait_until(lock, runtime.deadline(),
                            [&] { return state->report || state->error; });
  if (state->report) return std::move(*state->report);
  if (state->error) throw to_exception(*state->error);
  runtime.core().close(id);
  runtime.flush_soon();
  throw runtime.timed_out();
}

}  // namespace tanist::client
