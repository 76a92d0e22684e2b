#include "client/src/query.hpp"

#include "client/src/message_stream.hpp"
#include "coordination/base/text.hpp"

namespace tanist::client {
namespace {

template <class Answer>
struct Waiting final : Handle {
  void on(Event::What event) override {
    if (auto* given = std::get_if<Answer>(&event)) answer = std::move(*given);
    if (auto* ended = std::get_if<Ended>(&event)) error = std::move(ended->error);
    changed.notify_all();
  }

  std::condition_variable changed;
  std::optional<Answer> answer;
  std::optional<Error> error;
};

/// `begin` makes the core's handle. `silent` is who has not answered, if the leader was reached.
template <class Answer>
Answer await_answer(Runtime& runtime, Duration timeout, const std::string& silent,
                    const auto& begin) {
  const auto waiting = std::make_shared<Waiting<Answer>>();
  Connection& connection = runtime.connection();
  Lock lock = runtime.lock();
  runtime.throw_if_closed();
  const HandleId id = begin(connection.core());
  connection.attach(id, waiting);
  waiting->changed.wait_until(lock, steady_now() + timeout,
                              [&] { return waiting->answer || waiting->error; });
  if (waiting->answer) return std::move(*waiting->answer);
  if (waiting->error) throw to_exception(*waiting->error);
  connection.core().close(id);
  connection.flush_soon();
  if (!connection.core().discovery().is_connected()) throw runtime.timed_out(connection, timeout);
  throw to_exception(
      fail(Errc::unreachable, "{} has not answered (waited {})", silent, format_duration(timeout)));
}

}  // namespace

wire::Report ask(Runtime& runtime, wire::Question question, Duration extra) {
  return await_answer<wire::Report>(runtime, runtime.timeout() + extra, "the leader",
                                    [&](Core& core) { return core.ask(std::move(question)); });
}

Message request(Runtime& runtime, const std::string& topic, std::string_view payload,
                const RequestOptions& options) {
  const Outgoing outgoing(payload, {.headers = options.headers});
  const std::string replier = "the replier on " + quote(topic);
  auto returned = await_answer<wire::Returned>(
      runtime, options.timeout ? bounded(*options.timeout) : runtime.timeout(), replier,
      [&](Core& core) { return core.call(topic, outgoing.message()); });
  if (returned.outcome == wire::Outcome::no_replier) {
    throw to_exception(fail(Errc::refused, "there is no replier on {}", quote(topic)));
  }
  if (returned.outcome == wire::Outcome::abandoned) {
    throw to_exception(
        fail(Errc::unreachable,
             "there is no replier on {} now, and one that has gone may have handled the request",
             quote(topic)));
  }
  Message reply =
      MessageStream::only_message({topic, std::move(returned.replier), std::move(returned.batch)});
  if (returned.outcome == wire::Outcome::answered) return reply;
  throw Exception(Exception::Kind::failed,
                  replier + " failed: " + printable(reply.payload().substr(0, 1_KiB)));
}

}  // namespace tanist::client
