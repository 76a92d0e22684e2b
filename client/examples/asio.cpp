// Publishes, receives with a timeout, and asks a hub, in one coroutine of Boost.Asio.
#include <iostream>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/experimental/awaitable_operators.hpp>
#include <boost/asio/io_context.hpp>
#include <tanist/asio.hpp>

namespace asio = boost::asio;
using asio::use_awaitable;
using namespace asio::experimental::awaitable_operators;

asio::awaitable<void> follow_scores(tanist::AsioClient& client) {
  auto feed = co_await client.async_subscribe("scores", use_awaitable);
  const tanist::PublisherOptions strong{.strength = 10};
  auto publisher = co_await client.async_open_publisher("scores", strong, use_awaitable);
  for (const char* team : {"Lakers", "Spurs"}) {
    const tanist::Receipt receipt = co_await publisher.async_publish(team, use_awaitable);
    std::cout << team << ": " << to_string(receipt.status) << '\n';
  }

  asio::steady_timer quiet(client.get_executor());
  for (;;) {
    quiet.expires_after(std::chrono::seconds(1));
    // If the timer wins, no message is lost: the next receive would get it.
    const auto next =
        co_await (feed.async_receive(use_awaitable) || quiet.async_wait(use_awaitable));
    const auto* message = std::get_if<tanist::Message>(&next);
    if (message == nullptr) break;
    const tanist::Message reply =
        co_await client.async_request("cheers", message->payload(), use_awaitable);
    std::cout << reply.payload() << '\n';
  }
}

int main(int argc, char** argv) try {
  asio::io_context io;
  tanist::AsioClient client{io.get_executor(), argc > 1 ? argv[1] : "127.0.0.1:2181"};
  const auto hub = client.next_layer().replier("cheers", {}, [](const tanist::Message& request) {
    return "Go " + std::string(request.payload());
  });

  asio::co_spawn(io, follow_scores(client), [](const std::exception_ptr& error) {
    if (error) std::rethrow_exception(error);
  });
  io.run();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
