#include "client/src/query.hpp"

namespace tanist::client {

wire::Report ask(Runtime& runtime, wire::Question question, Duration extra) {
  const auto report =
      std::make_shared<AwaitedAnswer<wire::Report>>(runtime, runtime.timeout() + extra);
  report->begin([&](Core& core) { return core.ask(std::move(question)); });
  return report->wait("the leader");
}

}  // namespace tanist::client
