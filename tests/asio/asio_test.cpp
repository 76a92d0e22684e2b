#include <future>
#include <thread>

#include <boost/asio/as_tuple.hpp>
#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/bind_executor.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/experimental/awaitable_operators.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/strand.hpp>
#include <boost/asio/use_future.hpp>
#include <tanist/asio.hpp>

#include "coordination/base/units.hpp"
#include "tests/cluster/fixture.hpp"

namespace tanist::deploy {
namespace {

namespace asio = boost::asio;
using asio::awaitable;
using asio::use_awaitable;
using asio::use_future;
using boost::system::error_code;
using namespace asio::experimental::awaitable_operators;
using Kind = Exception::Kind;

const error_code aborted = asio::error::operation_aborted;

/// What an operation has completed with.
template <class Value>
struct Completion {
  auto handler() {
    return [this](error_code given, Value result) {
      error = given;
      value = std::move(result);
      ++calls;
    };
  }

  int calls = 0;
  error_code error;
  Value value{};
};

/// Runs an `io_context` on the test's thread, so a call that blocked would stop the test.
struct Loop {
  void run_until(const std::function<bool()>& condition) {
    for (io.restart(); !condition();) {
      if (io.run_one_for(patience) == 0) throw std::runtime_error("the loop has nothing to run");
    }
  }

  template <class Value>
  Completion<Value> complete(auto operation) {
    Completion<Value> completion;
    std::move(operation)(completion.handler());
    EXPECT_EQ(completion.calls, 0);
    run_until([&] { return completion.calls > 0; });
    return completion;
  }

  error_code close(auto& handle) {
    std::optional<error_code> closed;
    handle.async_close([&](error_code error) { closed = error; });
    run_until([&] { return closed.has_value(); });
    return *closed;
  }

  void run(awaitable<void> coroutine) {
    std::future<void> done = asio::co_spawn(io, std::move(coroutine), use_future);
    io.restart();
    io.run();  // Returns only if waiting is the one thing that counts as work.
    done.get();
  }

  asio::io_context io;
};

struct Asio : ClusterTest, Loop {
  AsioPublisher publisher(const PublisherOptions& options = {}) {
    return complete<AsioPublisher>(client.async_open_publisher("t", options)).value;
  }

  AsioSubscription subscribe(const SubscribeOptions& options = {}) {
    return complete<AsioSubscription>(client.async_subscribe("t", options)).value;
  }

  Completion<Message> receive(AsioSubscription& feed) {
    return complete<Message>(feed.async_receive());
  }

  AsioClient client{io.get_executor(), zookeeper, {.timeout = patience}};
};

awaitable<void> publish_numbers(AsioPublisher& publisher, int count) {
  for (int number = 0; number < count; ++number) {
    const Receipt receipt = co_await publisher.async_publish(std::to_string(number), use_awaitable);
    EXPECT_EQ(receipt.offset, number) << receipt.cause;
  }
}

/// The timer is so short that it often fires just as a message comes.
awaitable<void> receive_against_timer(AsioSubscription& feed, int count, int& timeouts,
                                      const std::function<void()>& halfway) {
  asio::steady_timer timer(feed.get_executor());
  for (int number = 0; number < count;) {
    timer.expires_after(timeouts % 5 * 100us);
    const auto next =
        co_await (feed.async_receive(use_awaitable) || timer.async_wait(use_awaitable));
    if (const auto* message = std::get_if<Message>(&next)) {
      if (message->payload() != std::to_string(number)) throw std::runtime_error("one was lost");
      if (++number == count / 2) halfway();
    } else {
      ++timeouts;
    }
  }
}

TEST_F(Asio, ReceivingAgainstATimerLosesNothingEvenInAFailover) {
  constexpr int count = 600;
  AsioSubscription feed = subscribe();
  AsioPublisher numbers = publisher({.lease = 30s});
  const std::uint64_t epoch = client.next_layer().status().epoch;
  const Member first_leader = leader();
  int timeouts = 0;
  const std::function<void()> kill = [&] { must(cluster.kill({first_leader})); };
  run(publish_numbers(numbers, count) && receive_against_timer(feed, count, timeouts, kill));
  EXPECT_GT(timeouts, 0);
  EXPECT_GT(client.next_layer().status().epoch, epoch);
}

TEST_F(Asio, NoCallBlocksWhileTheClusterIsFrozenAndMessagesKeepTheirOrder) {
  AsioPublisher tight = publisher({.lease = 30s, .max_unanswered_bytes = 1});
  AsioPublisher dropped = complete<AsioPublisher>(client.async_open_publisher("other")).value;
  AsioSubscription feed = subscribe();
  must(cluster.pause(cluster.brokers()));

  std::array<Completion<Receipt>, 5> sent;
  asio::cancellation_signal of_the_sent;
  asio::cancellation_signal of_the_waiting;
  tight.async_publish("a", asio::bind_cancellation_slot(of_the_sent.slot(), sent[0].handler()));
  tight.async_publish("b", sent[1].handler());
  tight.async_publish("never",
                      asio::bind_cancellation_slot(of_the_waiting.slot(), sent[2].handler()));
  tight.async_publish("c", {.headers = {{"k", "v"}}}, sent[3].handler());
  tight.async_publish(std::string(256_MiB, 'x'), sent[4].handler());
  Completion<AsioSubscription> opened;
  client.async_subscribe("t", opened.handler());
  dropped = {};
  of_the_sent.emit(asio::cancellation_type::total);
  of_the_waiting.emit(asio::cancellation_type::total);
  run_until([&] { return sent[2].calls > 0 && sent[4].calls > 0; });
  EXPECT_EQ(sent[2].error, aborted);
  EXPECT_EQ(sent[4].error, Kind::busy);
  EXPECT_EQ(sent[0].calls + sent[1].calls + sent[3].calls + opened.calls, 0);

  must(cluster.resume(cluster.brokers()));
  run_until([&] { return sent[0].calls + sent[1].calls + sent[3].calls + opened.calls == 4; });
  EXPECT_EQ(sent[0].value.offset, 0U);
  EXPECT_EQ(sent[3].value.offset, 2U);
  EXPECT_FALSE(opened.error);
  EXPECT_EQ(receive(feed).value.payload(), "a");
  EXPECT_EQ(receive(feed).value.payload(), "b");
  EXPECT_EQ(receive(feed).value.header("k"), "v");
  await("the release", [&] { return client.next_layer().owners("other").claims.empty(); });
}

TEST_F(Asio, AHandlerRunsOnItsOwnExecutorAndKeepsItRunning) {
  AsioSubscription feed = subscribe();
  asio::io_context other;
  const auto strand = asio::make_strand(other);
  std::string got;
  feed.async_receive(asio::bind_executor(strand, [&](error_code, const Message& message) {
    if (strand.running_in_this_thread()) got = message.payload();
  }));
  const std::jthread runner([&] { io.restart(), io.run(); });
  other.poll();
  EXPECT_FALSE(other.stopped());
  client.next_layer().publisher("t").publish("m");
  other.run();
  EXPECT_EQ(got, "m");
}

TEST_F(Asio, ManyThreadsCanWaitForFuturesOfAThreadPool) {
  asio::thread_pool pool(3);
  AsioClient pooled(pool.get_executor(), zookeeper);
  const Replier echo = pooled.next_layer().replier(
      "echo", {}, [](const Message& request) { return request.payload(); });
  AsioSubscription feed = pooled.async_subscribe("t", use_future).get();
  AsioPublisher tight =
      pooled.async_open_publisher("t", {.lease = 30s, .max_unanswered_bytes = 2000}, use_future)
          .get();
  constexpr int count = 500;
  const auto send = [&](const std::string& name) {
    std::vector<std::future<Receipt>> receipts;
    std::vector<std::future<Message>> replies;
    for (int number = 0; number < count; ++number) {
      receipts.push_back(tight.async_publish(name + std::to_string(number), use_future));
      if (number < 50) replies.push_back(pooled.async_request("echo", name, use_future));
    }
    for (auto& receipt : receipts) EXPECT_EQ(receipt.get().status, Status::committed);
    for (auto& reply : replies) EXPECT_EQ(reply.get().payload(), name);
  };
  const std::jthread first(send, "a");
  const std::jthread second(send, "b");
  std::map<char, int> next;
  for (int number = 0; number < 2 * count; ++number) {
    const std::string payload(feed.async_receive(use_future).get().payload());
    ASSERT_EQ(payload.substr(1), std::to_string(next[payload.front()]++));
  }
}

TEST_F(Asio, ARequestFailsTimesOutOrIsCancelledWithACodeThatNamesTheCause) {
  const error_code nobody = complete<Message>(client.async_request("hub", "")).error;
  EXPECT_EQ(nobody, Kind::rejected);
  EXPECT_NE(nobody, Kind::failed);
  EXPECT_THAT(nobody.message(), HasSubstr("no replier on"));

  std::promise<void> release;
  const Replier hub = client.next_layer().replier(
      "hub", {}, [released = release.get_future().share()](const Message& request) {
        if (request.payload() == "bad") throw std::runtime_error("no such camera");
        released.wait();
        return "late";
      });
  const error_code failed = complete<Message>(client.async_request("hub", "bad")).error;
  EXPECT_EQ(failed, Kind::failed);
  EXPECT_THAT(failed.message(), HasSubstr("no such camera"));
  const RequestOptions hasty{.timeout = 20ms};
  EXPECT_EQ(complete<Message>(client.async_request("hub", "", hasty)).error,
            boost::system::errc::timed_out);

  asio::cancellation_signal signal;
  Completion<Message> cancelled;
  client.async_request("hub", "", asio::bind_cancellation_slot(signal.slot(), cancelled.handler()));
  signal.emit(asio::cancellation_type::terminal);
  run_until([&] { return cancelled.calls > 0; });
  EXPECT_EQ(cancelled.error, aborted);
  EXPECT_EQ(cancelled.value.topic(), "");
  signal.emit(asio::cancellation_type::terminal);  // Too late, and harmless.
  release.set_value();
  EXPECT_EQ(complete<Message>(client.async_request("hub", "")).value.payload(), "late");
}

TEST_F(Asio, AReceiveEndsAsAReadOfASocketDoes) {
  AsioSubscription feed = subscribe();
  std::array<Completion<Message>, 4> got;
  feed.async_receive(got[0].handler());
  EXPECT_EQ(receive(feed).error, asio::error::already_started);
  feed.cancel();
  feed.async_receive(got[1].handler());
  AsioPublisher writer = publisher();
  EXPECT_EQ(complete<Receipt>(writer.async_publish("m")).value.status, Status::committed);
  run_until([&] { return got[1].calls > 0; });
  EXPECT_EQ(got[0].error, aborted);
  EXPECT_EQ(got[1].value.payload(), "m");
  feed.async_receive(got[2].handler());
  EXPECT_FALSE(close(feed));
  run_until([&] { return got[2].calls > 0; });
  EXPECT_EQ(got[2].error, aborted);
  EXPECT_EQ(receive(feed).error, asio::error::eof);

  complete<Receipt>(writer.async_publish("n"));
  EXPECT_FALSE(close(writer));
  EXPECT_EQ(complete<Receipt>(writer.async_publish("o")).error, Kind::closed);
  feed = subscribe({.start = Oldest{}, .history = 2, .until = std::chrono::system_clock::now()});
  EXPECT_EQ(complete<Window>(feed.async_receive_window()).value.size(), 2U);
  EXPECT_EQ(receive(feed).error, asio::error::eof);

  client.next_layer().set_retention("t", {.messages = 1});
  await("the trim", [&] { return client.next_layer().set_retention("t", {}).first_offset == 1; });
  feed = subscribe({.start = From{0}, .slow = Slow::fail, .on_gap = [](const Gap&) {}});
  EXPECT_EQ(receive(feed).error, Kind::lagging);

  feed = subscribe();
  feed.async_receive(got[3].handler());
  io.poll();
  EXPECT_FALSE(close(client));
  run_until([&] { return got[3].calls > 0; });
  EXPECT_EQ(got[3].error, asio::error::eof);
}

TEST_F(Asio, ADurableConfirmsAMessageOnlyWhenTheNextIsAskedFor) {
  AsioPublisher writer = publisher();
  for (const char* payload : {"a", "b"}) complete<Receipt>(writer.async_publish(payload));
  const SubscribeOptions durable{.start = Oldest{}, .durable = "d"};
  AsioSubscription feed = subscribe(durable);
  EXPECT_EQ(receive(feed).value.payload(), "a");
  EXPECT_FALSE(close(feed));
  feed = subscribe(durable);
  EXPECT_EQ(receive(feed).value.payload(), "a");
  std::jthread([&] { EXPECT_EQ(receive(feed).value.payload(), "b"); }).join();
  EXPECT_FALSE(close(feed));
  feed = subscribe(durable);
  EXPECT_EQ(receive(feed).value.payload(), "b");
}

awaitable<void> wait_for_ever(std::string zookeeper, std::shared_ptr<bool> has_published) {
  const asio::any_io_executor executor = co_await asio::this_coro::executor;
  AsioClient client(executor, zookeeper);
  AsioSubscription feed = co_await client.async_subscribe("quiet", use_awaitable);
  AsioPublisher publisher = co_await client.async_open_publisher("t", use_awaitable);
  publisher.async_publish("last words", [](error_code, const Receipt&) {});
  *has_published = true;
  co_await feed.async_receive(use_awaitable);
}

TEST_F(Asio, DestroyingTheContextFlushesItsClientsAndDestroysTheirHandlers) {
  const auto has_published = std::make_shared<bool>();
  {
    Loop doomed;
    asio::co_spawn(doomed.io, wait_for_ever(zookeeper, has_published), [](auto) {});
    doomed.run_until([&] { return *has_published; });
  }
  EXPECT_EQ(has_published.use_count(), 1);
  EXPECT_THAT(client.next_layer().owners("t").claims, IsEmpty());
  AsioSubscription feed = subscribe({.start = Oldest{}});
  EXPECT_EQ(receive(feed).value.payload(), "last words");
}

TEST_F(Asio, TheExampleRuns) {
  EXPECT_THAT(deploy::run({"../examples/asio", zookeeper}).output,
              ElementsAre("Lakers: committed", "Spurs: committed", "Go Lakers", "Go Spurs"));
}

awaitable<void> fail_to_open(AsioClient& client) {
  const auto [error, none] =
      co_await client.async_subscribe("a/#/b", asio::as_tuple(use_awaitable));
  EXPECT_EQ(error, Kind::invalid);
  EXPECT_EQ(error, boost::system::errc::invalid_argument);
  EXPECT_THROW(none.get_executor(), Exception);
  try {
    co_await client.async_open_publisher("t", use_awaitable);
    ADD_FAILURE();
  } catch (const boost::system::system_error& thrown) {
    EXPECT_EQ(thrown.code(), Kind::unreachable);
    EXPECT_THAT(thrown.what(), HasSubstr("cannot reach ZooKeeper"));
  }
}

TEST(AsioWithoutACluster, OpeningFailsWithTheCauseOrIsCancelled) {
  Sandbox never_started({});
  const std::string zookeeper = never_started.cluster().plan().zookeeper();
  Loop loop;
  AsioClient hasty(loop.io.get_executor(), zookeeper, {.timeout = 50ms});
  loop.run(fail_to_open(hasty));
  EXPECT_EQ(loop.complete<AsioSubscription>(hasty.async_subscribe("t")).error, Kind::unreachable);
  const PublisherOptions carefree{.ack = Ack::none, .linger = 0ms};
  EXPECT_FALSE(loop.complete<AsioPublisher>(hasty.async_open_publisher("t", carefree)).error);

  AsioClient patient(loop.io.get_executor(), zookeeper, {.timeout = 24h});
  asio::cancellation_signal signal;
  Completion<AsioPublisher> cancelled;
  Completion<AsioSubscription> closed;
  patient.async_open_publisher("t",
                               asio::bind_cancellation_slot(signal.slot(), cancelled.handler()));
  patient.async_subscribe("t", closed.handler());
  signal.emit(asio::cancellation_type::terminal);
  loop.run_until([&] { return cancelled.calls > 0; });
  loop.close(patient);
  loop.run_until([&] { return closed.calls > 0; });
  EXPECT_EQ(cancelled.error, aborted);
  EXPECT_EQ(closed.error, aborted);
}

template <class Token>
constexpr bool takes_temporary_options = requires(AsioClient client, Token token) {
  client.async_subscribe("t", SubscribeOptions{}, token);
};
static_assert(takes_temporary_options<asio::use_future_t<>>);
static_assert(takes_temporary_options<asio::use_awaitable_t<>> !=
              client::async::compiler_corrupts_temporaries);

TEST(AsioErrors, AnOldCodeKeepsItsKindAndNeverGetsAnothersCause) {
  const error_code old = client::async::code_of({Kind::forbidden, "the key is unknown"});
  EXPECT_EQ(old.message(), "the key is unknown");
  for (int later = 0; later < 1024; ++later) client::async::code_of({Kind::forbidden, "another"});
  EXPECT_EQ(old.message(), "forbidden");
  EXPECT_EQ(old, Kind::forbidden);
}

}  // namespace
}  // namespace tanist::deploy
