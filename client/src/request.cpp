#include "client/src/message_stream.hpp"
#include "client/src/query.hpp"
#include "coordination/base/names.hpp"
#include "coordination/base/text.hpp"

namespace tanist {
namespace client {

/// A call to a replier, and what its outcomes mean to the application.
class RequestState final : public AwaitedAnswer<wire::Returned> {
 public:
  RequestState(Runtime& runtime, Duration timeout, std::string topic, std::function<void()> on_done)
      : AwaitedAnswer(runtime, timeout, std::move(on_done)), topic_(std::move(topic)) {}

  void send(const Outgoing& request) {
    begin([&](Core& core) { return core.call(topic_, request.message()); });
  }

  Message await_reply() {
    const std::string replier = "the replier on " + quote(topic_);
    wire::Returned returned = wait(replier);
    if (returned.outcome == wire::Outcome::no_replier)
      throw to_exception(fail(Errc::refused, "there is no replier on {}", quote(topic_)));
    if (returned.outcome == wire::Outcome::abandoned) {
      throw to_exception(
          fail(Errc::unreachable,
               "there is no replier on {} now, and one that has gone may have handled the request",
               quote(topic_)));
    }
    Message reply = MessageStream::only_message(
        {topic_, std::move(returned.replier), std::move(returned.batch)});
    if (returned.outcome == wire::Outcome::answered) return reply;
    throw Exception(Exception::Kind::failed,
                    replier + " failed: " + printable(reply.payload().substr(0, 1_KiB)));
  }

 private:
  const std::string topic_;
};

}  // namespace client

PendingRequest Client::request_async(std::string_view topic, std::string_view payload,
                                     const RequestOptions& options, std::function<void()> on_done) {
  client::value_of(check_topic_name(topic));
  client::Runtime& runtime = client::state_of(runtime_);
  auto state = std::make_shared<client::RequestState>(
      runtime, options.timeout ? client::bounded(*options.timeout) : runtime.timeout(),
      std::string(topic), std::move(on_done));
  state->send(client::Outgoing(payload, {.headers = options.headers}));
  return PendingRequest(std::move(state));
}

PendingRequest& PendingRequest::operator=(PendingRequest&& other) noexcept {
  const PendingRequest replaced(std::exchange(state_, std::exchange(other.state_, nullptr)));
  return *this;
}

PendingRequest::~PendingRequest() {
  if (state_) state_->give_up();
}

Message PendingRequest::wait() { return client::state_of(state_).await_reply(); }

}  // namespace tanist
