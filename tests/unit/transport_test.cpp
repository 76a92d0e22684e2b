#include <poll.h>
#include <sys/socket.h>

#include <atomic>
#include <future>
#include <thread>

#include "coordination/transport/dialer.hpp"
#include "coordination/transport/listener.hpp"
#include "deploy/cluster/ports.hpp"
#include "tests/matchers.hpp"

namespace tanist::transport {
namespace {

using testing::ElementsAre;

bool has_ended(const Descriptor& socket) {
  pollfd event{socket.get(), POLLRDHUP, 0};
  return ::poll(&event, 1, 0) > 0;
}

class Transport : public testing::Test {
 protected:
  void SetUp() override { ASSERT_OK(listener.listen(address)); }

  void dial(std::optional<Dialer>& dialer, Duration patience = longest_silence) {
    dialer.emplace(loop, address.endpoint(),
                   Dialer::Handlers{[this](auto frames) {
                                      std::ranges::copy(frames, std::back_inserter(replies));
                                    },
                                    [this](const std::string& why) { reasons.push_back(why); }},
                   std::nullopt, patience);
  }

  static void say(Dialer& dialer, const std::string& head, Bytes body = {}) {
    dialer.send({Bytes(head), std::move(body)});
    dialer.flush();
  }

  /// Runs the loop through steps. Each acts and returns true once its condition holds.
  void run(const std::vector<std::function<bool()>>& steps) {
    std::size_t done = 0;
    Timer poll(loop);
    Timer limit(loop);
    const Task advance = [&] {
      while (done < steps.size() && steps[done]()) ++done;
      done == steps.size() ? loop.stop() : poll.after(1ms, [&] { advance(); });
    };
    limit.after(30s, [this] { loop.stop(); });
    loop.post(advance);
    loop.run();
    EXPECT_EQ(done, steps.size());
  }

  Result<deploy::PortRange> ports = deploy::reserve_ports();
  Address address{"127.0.0.1", static_cast<std::uint16_t>(ports->base)};
  Loop loop;
  std::vector<std::pair<ConnectionId, wire::Frame>> requests;
  std::vector<ConnectionId> closed;
  std::vector<wire::Frame> replies;
  std::vector<std::string> reasons;
  int packets_heard = 0;
  Listener listener{loop,
                    {.clients = 2},
                    {[this](ConnectionId) { ++packets_heard; },
                     [this](ConnectionId from, const wire::Frame& frame) {
                       requests.emplace_back(from, frame);
                       if (const Result<> admitted = listener.admit_client(from); !admitted)
                         listener.hang_up(from, admitted.error().message);
                     },
                     [this](ConnectionId which, const Error&) { closed.push_back(which); }}};
  std::optional<Dialer> first;
  std::optional<Dialer> second;
  std::optional<Dialer> third;
};

TEST_F(Transport, ALargeFrameComesInChunksThatEachProveTheSenderAlive) {
  const Bytes body(std::string(16_MiB, 'x'));
  dial(first);
  say(*first, "large", body);
  run({[&] { return !requests.empty(); }});
  EXPECT_TRUE(requests.at(0).second.body == body);
  EXPECT_GE(packets_heard, 64);
}

TEST_F(Transport, TheListenerLearnsWhichConnectionClosed) {
  dial(first);
  say(*first, "first");
  run({[&] { return requests.size() == 1 && (dial(second), say(*second, "second"), true); },
       [&] { return requests.size() == 2 && (second.reset(), true); },
       [&] { return !closed.empty(); }});
  EXPECT_THAT(closed, ElementsAre(requests.at(1).first));
}

TEST_F(Transport, AHangUpComesAfterWhatWasSentAndGivesItsReason) {
  dial(first);
  say(*first, "hello");
  run({[&] {
         if (requests.empty()) return false;
         listener.send(requests[0].first, {Bytes("last words"), {}});
         listener.hang_up(requests[0].first, "closing time");
         return true;
       },
       [&] { return !reasons.empty(); }});
  EXPECT_EQ(replies.size(), 1U);
  EXPECT_THAT(reasons, ElementsAre("closing time"));
}

TEST_F(Transport, AConnectionBeyondTheLimitIsToldSo) {
  for (auto* dialer : {&first, &second, &third}) {
    dial(*dialer);
    say(**dialer, "hello");
  }
  run({[&] { return !reasons.empty(); }});
  EXPECT_THAT(reasons, ElementsAre(testing::HasSubstr("limit of 2 connections")));
}

TEST_F(Transport, ALowerLimitDropsTheNewestClient) {
  dial(first);
  say(*first, "first");
  run({[&] { return requests.size() == 1 && (dial(second), say(*second, "second"), true); },
       [&] { return requests.size() == 2 && (listener.set_limits({.clients = 1}), true); },
       [&] { return !reasons.empty(); }});
  EXPECT_THAT(closed, ElementsAre(requests.at(1).first));
}

TEST_F(Transport, ANewcomerTakesThePlaceOfAnIdleConnectionAndNeverOfAnAdmittedOne) {
  listener.set_limits({.clients = 2, .sockets = 2, .idle_time = 1h});
  Descriptor silent;
  dial(first);
  say(*first, "first");
  run({[&] {
         if (requests.empty()) return false;
         silent = deploy::connect_to(address.port);
         dial(second);
         say(*second, "second");
         return true;
       },
       [&] { return requests.size() == 2 && has_ended(silent); },
       [&] { return say(*first, "still here"), true; }, [&] { return requests.size() == 3; }});
  EXPECT_EQ(listener.closed_idle().evicted, 1U);
  EXPECT_THAT(reasons, testing::IsEmpty());
}

TEST_F(Transport, AConnectionThatStaysAfterAHangUpIsClosed) {
  listener.set_limits({.clients = 2, .idle_time = 2 * keep_alive_interval});
  bool is_closed = false;
  auto socket = Socket::connect(
      loop, address, {[](const std::string&, const Bytes&) {}, [&] { is_closed = true; }});
  Channel channel;
  channel.queue({Bytes("hello"), {}});
  socket->send("", wire::preamble());
  ASSERT_OK(channel.flush(*socket));
  run({[&] { return !requests.empty() && (listener.hang_up(requests[0].first, ""), true); },
       [&] { return is_closed; }});
}

TEST(Loop, DeferredTasksRunBeforePostedOnesAndNotAfterAStop) {
  Loop loop;
  std::string order;
  loop.post([&] {
    loop.post([&] {
      order += 'p';
      loop.defer([&] { order += 'l'; });
      loop.stop();
    });
    loop.defer([&] {
      order += 'a';
      loop.defer([&] { order += 'b'; });
    });
  });
  loop.run();
  EXPECT_EQ(order, "abp");
}

TEST(Loop, AnotherThreadRunsATaskOnlyWhileTheLoopIsIdle) {
  Loop loop;
  EXPECT_FALSE(loop.try_run([] {}));
  std::thread thread([&] { loop.run(); });
  std::thread::id deferred_on;
  while (!loop.try_run([&] { loop.defer([&] { deferred_on = std::this_thread::get_id(); }); }))
    std::this_thread::yield();
  EXPECT_EQ(deferred_on, std::this_thread::get_id());

  std::promise<void> began;
  std::promise<void> may_end;
  loop.post([&] {
    began.set_value();
    may_end.get_future().wait();
    loop.stop();
  });
  began.get_future().wait();
  EXPECT_FALSE(loop.try_run([] {}));
  may_end.set_value();
  thread.join();
  EXPECT_FALSE(loop.try_run([] {}));
}

TEST_F(Transport, AnotherThreadCanSendForTheLoop) {
  constexpr std::size_t count = 2000;
  dial(first);
  std::size_t sent = 0;
  std::size_t answered = 0;
  const Task send_and_answer = [&] {
    say(*first, std::to_string(sent++));
    for (; answered < requests.size(); ++answered)
      listener.send(requests[answered].first, requests[answered].second);
    listener.flush();
  };
  const std::jthread sender([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      loop.try_run(send_and_answer);
      std::this_thread::sleep_for(20us);
    }
  });
  run({[&] { return replies.size() >= count; }});
  for (std::size_t number = 0; number < count; ++number)
    ASSERT_EQ(replies.at(number).head.view(), std::to_string(number));
}

TEST(AcceptedSockets, ANumberThatAnotherSocketHasTakenIsLeftAlone) {
  const Result<deploy::PortRange> ports = deploy::reserve_ports();
  const Result<Descriptor> port = deploy::hold_port(ports->base);
  AcceptedSockets accepted;
  ASSERT_OK(accepted.open(static_cast<std::uint16_t>(ports->base)));
  const Descriptor earlier = deploy::connect_to(ports->base);
  const Descriptor number(::accept(port->get(), nullptr, nullptr));
  accepted.on_accepted(number.get(), Instant{});

  const Descriptor later = deploy::connect_to(ports->base);
  ::dup2(Descriptor(::accept(port->get(), nullptr, nullptr)).get(), number.get());
  EXPECT_EQ(accepted.shut_down_beyond(0), 1U);
  EXPECT_FALSE(has_ended(number));

  accepted.on_accepted(number.get(), Instant{});
  accepted.shut_down_beyond(0);
  EXPECT_TRUE(has_ended(number));
}

TEST_F(Transport, UnfinishedFramesShareAPoolAndTheQuietestSenderIsDropped) {
  ++address.port;
  std::vector<std::string> dropped;
  Listener roomy(
      loop, {.clients = 3},
      {[this](ConnectionId) { ++packets_heard; }, [](ConnectionId, const wire::Frame&) {},
       [&](ConnectionId which, const Error& why) {
         closed.push_back(which);
         dropped.push_back(why.message);
       }});
  ASSERT_OK(roomy.listen(address));
  wire::Packer packer;
  packer.add({Bytes("never finished"), Bytes(std::string(48_MiB, 'x'))});
  std::vector<Bytes> packets = packer.take_packets();
  packets.pop_back();

  std::vector<Socket> senders;
  const auto next_sender = [&] {
    if (packets_heard < std::ssize(senders) * std::ssize(packets)) return false;
    Socket& sender = senders.emplace_back(std::move(
        *Socket::connect(loop, address, {[](const std::string&, const Bytes&) {}, [] {}})));
    sender.send("", wire::preamble());
    for (const Bytes& packet : packets) sender.send("", packet);
    return true;
  };
  run({next_sender, next_sender, next_sender, [&] { return !closed.empty(); }});
  EXPECT_THAT(closed, ElementsAre(ConnectionId{1}));
  EXPECT_THAT(dropped, ElementsAre(testing::HasSubstr("too many large messages")));
}

TEST_F(Transport, DialingAClosedPortFails) {
  ++address.port;
  dial(first);
  run({[&] { return !reasons.empty(); }});
  EXPECT_THAT(reasons, ElementsAre("nothing answers"));
}

TEST_F(Transport, APatientDialerOutwaitsAnotherAtAPortThatSaysNothing) {
  const Result<Descriptor> mute = deploy::hold_port(++address.port);
  ASSERT_OK(mute);
  ASSERT_EQ(::listen(mute->get(), 8), 0);
  first.emplace(loop, address.endpoint(),
                Dialer::Handlers{[](auto) {}, [](const std::string& why) { ADD_FAILURE() << why; }},
                std::nullopt, 1h);
  dial(second, longest_silence + keep_alive_interval);
  run({[&] { return !reasons.empty(); }});
  EXPECT_THAT(reasons, ElementsAre("it has gone silent"));
}

TEST_F(Transport, EvenAPatientDialerGivesUpAHostThatIgnoresIt) {
  const Result<Descriptor> full = deploy::hold_port(++address.port);
  ASSERT_OK(full);
  ASSERT_EQ(::listen(full->get(), 0), 0);
  const Descriptor last_to_fit = deploy::connect_to(address.port);
  dial(first, 1h);
  run({[&] { return !reasons.empty(); }});
  EXPECT_THAT(reasons, ElementsAre("nothing answers"));
}

TEST_F(Transport, APeerOfAnotherWireVersionIsToldSo) {
  std::string heard;
  auto socket = Socket::connect(
      loop, address,
      {[&](const std::string&, const Bytes& packet) { heard += packet.view(); }, [] {}});
  socket->send("", Bytes(std::string("TANIST\x02\x00", 8)));
  run({[&] { return !heard.empty(); }});
  EXPECT_THAT(heard, testing::HasSubstr("speaks wire format 1, not 2"));
}

// A send makes ZeroMQ process its pending commands, which uses up the edge that announced a packet.
// Here the loop is kept busy sending until the reply has surely come, and nothing else follows it.
TEST_F(Transport, APacketThatArrivesDuringASendIsStillRead) {
  ++address.port;
  Loop other_loop;
  std::atomic<int> received = 0;
  std::optional<Socket> echo;
  const auto reply_to_second = [&](const std::string& route, const Bytes&) {
    if (++received == 2) echo->send(route, Bytes("reply"));
  };
  echo.emplace(std::move(*Socket::listen(other_loop, address, {reply_to_second, [] {}})));
  std::thread other([&] { other_loop.run(); });

  bool replied = false;
  auto socket = Socket::connect(loop, address,
                                {[&](const std::string&, const Bytes&) { replied = true; }, [] {}});
  socket->send("", Bytes("connect"));
  run({[&] {
         if (received == 0) return false;
         for (int sent = 1; sent < 50; ++sent) {
           socket->send("", Bytes("more"));
           for (const Instant end = steady_now() + 10s; received <= sent && steady_now() < end;)
             std::this_thread::yield();
         }
         return true;
       },
       [&] { return replied; }});
  other_loop.stop();
  other.join();
}

}  // namespace
}  // namespace tanist::transport
