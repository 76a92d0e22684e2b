#pragma once

#include <list>

#include <tanist/asio_waiting.hpp>

// What each operation of <tanist/asio.hpp>, which is the header to include, does when it is started
// and polled. `Operation` says what a step is.
/// @cond
namespace tanist::client::async {

inline error_code aborted() { return asio::error::operation_aborted; }
inline bool is_any(asio::cancellation_type types) { return types != asio::cancellation_type::none; }

/// Total cancellation promises that the operation has had no effect, which is untrue once it has
/// sent something.
inline bool allows_effects(asio::cancellation_type types) {
  return is_any(types & (asio::cancellation_type::terminal | asio::cancellation_type::partial));
}

/// An event that happens once.
struct Latch : Event {
  using Event::Event;

  void set() {
    is_set = true;
    notify();
  }

  std::atomic<bool> is_set = false;
};

/// The same, with a value that is written before it is set.
template <class Value>
struct Promise : Latch {
  using Latch::Latch;
  Value value{};
};

inline std::function<void()> after(std::function<void()> first, std::function<void()> second) {
  if (!second) return first;
  return [first = std::move(first), second = std::move(second)] {
    first();
    second();
  };
}

struct Shared {
  asio::any_io_executor executor;
  ClosingService& service = ClosingService::of(executor);
  std::atomic<bool> is_closing = false;
};

struct SharedClient : Shared {
  static constexpr bool is_client = true;

  SharedClient(asio::any_io_executor io, std::string_view zookeeper, ClientOptions options)
      : Shared{std::move(io)}, timeout(options.timeout), handle(zookeeper, std::move(options)) {}

  void begin_close() { is_closing = true; }

  /// The library does not call the subscriptions of a client that closes.
  bool close() {
    handle.close();
    for (const std::shared_ptr<Event>& event : of_subscriptions.alive()) event->notify();
    return true;
  }

  const std::chrono::milliseconds timeout;
  Client handle;
  WeakList<Event> of_subscriptions;
};

/// The messages that have yet to be handed to a publisher, in the order of their calls. Only the
/// first may be, so they keep that order, and the room that it has found stays its own. Any thread.
class PublishQueue {
 public:
  using Place = std::list<std::shared_ptr<Event>>::iterator;

  Place join(std::shared_ptr<Event> event, std::size_t bytes) {
    const std::lock_guard lock(mutex_);
    if (!waiting_.empty() && bytes_ + bytes + overhead_bytes > max_bytes)
      throw Exception(Exception::Kind::busy, "256MiB of messages wait for room in this publisher");
    bytes_ += bytes + overhead_bytes;
    return waiting_.insert(waiting_.end(), std::move(event));
  }

  bool is_first(Place place) {
    const std::lock_guard lock(mutex_);
    return place == waiting_.begin();
  }

  void leave(Place place, std::size_t bytes) {
    const std::lock_guard lock(mutex_);
    bytes_ -= bytes + overhead_bytes;
    waiting_.erase(place);
    if (!waiting_.empty()) waiting_.front()->notify();
  }

  void wake_first() {
    const std::lock_guard lock(mutex_);
    if (!waiting_.empty()) waiting_.front()->notify();
  }

 private:
  static constexpr std::size_t max_bytes = std::size_t{256} << 20U;
  static constexpr std::size_t overhead_bytes = 512;

  std::mutex mutex_;
  std::list<std::shared_ptr<Event>> waiting_;
  std::size_t bytes_ = 0;
};

struct SharedPublisher : Shared {
  using Options = PublisherOptions;
  static constexpr bool is_client = false;

  SharedPublisher(SharedClient& client, std::string_view topic, Options options,
                  const std::shared_ptr<Latch>& opened)
      : Shared{client.executor},
        waits_to_open(options.ack != Ack::none),
        handle(open(client.handle, topic, std::move(options), opened)) {}

  static Publisher open(Client& client, std::string_view topic, Options options,
                        const std::shared_ptr<Latch>& opened) {
    if (options.ack == Ack::none) {
      opened->set();
      return client.publisher(topic, std::move(options));
    }
    options.on_open = after([opened] { opened->set(); }, std::move(options.on_open));
    return client.publisher_async(topic, std::move(options));
  }

  void confirm_open() {
    if (waits_to_open) handle.wait_until_open();
  }

  void begin_close() {
    is_closing = true;
    queue->wake_first();
  }

  bool close() { return handle.close(); }

  const std::shared_ptr<PublishQueue> queue = std::make_shared<PublishQueue>();
  const bool waits_to_open;
  Publisher handle;
};

struct SharedSubscription : Shared {
  using Options = SubscribeOptions;
  static constexpr bool is_client = false;

  SharedSubscription(SharedClient& client, std::string_view topic, Options options,
                     const std::shared_ptr<Latch>& opened)
      : Shared{client.executor},
        readable(opened),
        acks_by_itself(!options.durable.empty() && !options.manual_ack),
        handle(open(client.handle, topic, std::move(options), opened)) {
    client.of_subscriptions.add(readable);
  }

  static Subscription open(Client& client, std::string_view topic, Options options,
                           const std::shared_ptr<Latch>& event) {
    options.on_open = after([event] { event->set(); }, std::move(options.on_open));
    options.on_readable = after([event] { event->notify(); }, std::move(options.on_readable));
    // The library would confirm at the same thread's next call, but a strand changes threads.
    if (!options.durable.empty()) options.manual_ack = true;
    return client.subscribe_async(topic, std::move(options));
  }

  void confirm_open() { handle.wait_until_open(); }

  void cancel() {
    const std::lock_guard lock(mutex);
    if (std::exchange(receiver, 0) != 0) readable->notify();
  }

  void begin_close() {
    is_closing = true;
    cancel();
  }

  bool close() { return handle.close(); }

  const std::shared_ptr<Event> readable;
  const bool acks_by_itself;
  Subscription handle;

  std::mutex mutex;  // Guards the rest.
  std::uint64_t receives = 0;
  std::uint64_t receiver = 0;  // The number of the one that is under way, or 0.
  Message unconfirmed;
};

/// The task holds `shared` until it has closed, so that destroying it later waits for nothing.
template <class State>
void close_in_background(const std::shared_ptr<State>& shared,
                         const std::shared_ptr<Promise<bool>>& confirmed = nullptr) {
  shared->begin_close();
  shared->service.run(State::is_client, [shared, confirmed] {
    const bool is_confirmed = shared->close();
    if (!confirmed) return;
    confirmed->value = is_confirmed;
    confirmed->set();
  });
}

/// The application's hold on a client or a handle, which operations only share. Its end closes.
template <class State>
class Owner {
 public:
  Owner() = default;
  explicit Owner(std::shared_ptr<State> shared) : shared_(std::move(shared)) {}
  Owner(Owner&&) noexcept = default;

  Owner& operator=(Owner&& other) noexcept {
    const Owner replaced(std::exchange(shared_, std::exchange(other.shared_, nullptr)));
    return *this;
  }

  ~Owner() {
    if (shared_ && !shared_->is_closing) close_in_background(shared_);
  }

  const std::shared_ptr<State>& get() const {
    if (!shared_) throw Exception(Exception::Kind::invalid, "the handle is empty or moved from");
    return shared_;
  }

  State* operator->() const { return get().get(); }

 private:
  std::shared_ptr<State> shared_;
};

template <class Public, class State>
struct OpenStep {
  using Result = std::tuple<error_code, Public>;

  void start() {
    opened = Owner<State>(std::make_shared<State>(*client, topic, std::move(options), event));
    give_up_at = deadline_after(client->timeout);  // No earlier than the library's own.
  }

  std::optional<Result> poll(asio::cancellation_type cancelled) {
    // A claim may have displaced an owner by now.
    const bool may_cancel =
        std::is_same_v<State, SharedPublisher> ? allows_effects(cancelled) : is_any(cancelled);
    if (may_cancel || client->is_closing) return Result(aborted(), Public());
    if (!event->is_set && Clock::now() < give_up_at) return std::nullopt;
    opened->confirm_open();
    return Result(error_code(), Public(std::move(opened)));
  }

  Clock::time_point deadline() const { return give_up_at; }
  void finish() { opened = {}; }

  std::shared_ptr<SharedClient> client;
  std::string topic;
  typename State::Options options;
  std::shared_ptr<Latch> event = std::make_shared<Latch>(client->executor);
  Owner<State> opened{};
  Clock::time_point give_up_at = never;
};

struct RequestStep {
  using Result = std::tuple<error_code, Message>;

  void start() {
    request = client->handle.request_async(topic, std::exchange(payload, {}), options,
                                           [done = event] { done->set(); });
    give_up_at = deadline_after(options.timeout.value_or(client->timeout));
  }

  std::optional<Result> poll(asio::cancellation_type cancelled) {
    if (allows_effects(cancelled) || client->is_closing) return Result(aborted(), Message());
    if (!event->is_set && Clock::now() < give_up_at) return std::nullopt;
    return Result(error_code(), request->wait());
  }

  Clock::time_point deadline() const { return give_up_at; }
  void finish() { request.reset(); }

  std::shared_ptr<SharedClient> client;
  std::string topic;
  std::string payload;
  RequestOptions options;
  std::shared_ptr<Latch> event = std::make_shared<Latch>(client->executor);
  std::optional<PendingRequest> request{};
  Clock::time_point give_up_at = never;
};

struct PublishStep {
  using Result = std::tuple<error_code, Receipt>;

  /// Receipts wake the first in the queue, but a gapless replay makes room without any.
  static constexpr std::chrono::milliseconds room_check_interval{20};

  void start() {
    if (publisher->is_closing) throw Exception(Exception::Kind::closed, "the publisher is closed");
    place = publisher->queue->join(event, payload.size());
    send_if_room();
  }

  std::optional<Result> poll(asio::cancellation_type cancelled) {
    if (event->is_set) return Result(error_code(), std::move(event->value));
    if (place ? is_any(cancelled) || publisher->is_closing : allows_effects(cancelled))
      return Result(aborted(), Receipt());
    if (place) send_if_room();
    return std::nullopt;
  }

  void send_if_room() {
    is_first = publisher->queue->is_first(*place);
    if (!is_first || !publisher->handle.wait_for_room({})) return;
    publisher->handle.publish_async(payload, options,
                                    [settled = event, queue = publisher->queue](Receipt receipt) {
                                      settled->value = std::move(receipt);
                                      settled->set();
                                      queue->wake_first();
                                    });
    finish();
  }

  Clock::time_point deadline() const {
    return place && is_first ? deadline_after(room_check_interval) : never;
  }

  void finish() {
    if (!place) return;
    publisher->queue->leave(*place, payload.size());
    place.reset();
    std::string().swap(payload);
  }

  std::shared_ptr<SharedPublisher> publisher;
  std::string payload;
  MessageOptions options;
  std::shared_ptr<Promise<Receipt>> event = std::make_shared<Promise<Receipt>>(publisher->executor);
  std::optional<PublishQueue::Place> place{};
  bool is_first = false;
};

/// `Item` is a `Message` or a `Window`. It is taken from the library only in the handler's own
/// turn, so a cancelled receive has taken nothing.
template <class Item>
struct ReceiveStep {
  using Result = std::tuple<error_code, Item>;

  void start() {
    const std::lock_guard lock(subscription->mutex);
    if (subscription->receiver != 0) {
      event = std::make_shared<Event>(subscription->executor);  // The other's is in use.
      refusal = asio::error::already_started;
    } else if (subscription->is_closing) {
      refusal = asio::error::eof;
    } else {
      number = subscription->receiver = ++subscription->receives;
      std::exchange(subscription->unconfirmed, {}).ack();
    }
    event->notify();
  }

  std::optional<Result> poll(asio::cancellation_type cancelled) {
    if (refusal) return Result(refusal, Item());
    if (is_any(cancelled) || !is_receiver()) return Result(aborted(), Item());
    std::optional<Item> item = take();
    if (!item && subscription->handle.is_open()) return std::nullopt;
    if (!item) item = take();  // Throws if it has failed since the first look.
    return item ? Result(error_code(), std::move(*item)) : Result(asio::error::eof, Item());
  }

  bool is_receiver() const {
    const std::lock_guard lock(subscription->mutex);
    return subscription->receiver == number;
  }

  std::optional<Item> take() {
    std::optional<Item> item;
    if constexpr (std::is_same_v<Item, Window>) {
      item = subscription->handle.next_window({});
      if (item) note_unconfirmed(item->back());
    } else {
      item = subscription->handle.next({});
      if (item) note_unconfirmed(*item);
    }
    return item;
  }

  void note_unconfirmed(const Message& message) {
    if (!subscription->acks_by_itself) return;
    const std::lock_guard lock(subscription->mutex);
    subscription->unconfirmed = message;
  }

  static Clock::time_point deadline() { return never; }

  void finish() {
    const std::lock_guard lock(subscription->mutex);
    if (subscription->receiver == number) subscription->receiver = 0;
  }

  std::shared_ptr<SharedSubscription> subscription;
  std::shared_ptr<Event> event = subscription->readable;
  std::uint64_t number = 0;
  error_code refusal{};
};

template <class State>
struct CloseStep {
  using Result = std::tuple<error_code>;

  void start() { close_in_background(shared, event); }

  std::optional<Result> poll(asio::cancellation_type cancelled) {
    if (!event->is_set)
      return allows_effects(cancelled) ? Result(aborted()) : std::optional<Result>();
    if (event->value) return Result();
    throw Exception(Exception::Kind::unreachable, "the cluster has not confirmed the closing");
  }

  static Clock::time_point deadline() { return never; }
  static void finish() {}

  std::shared_ptr<State> shared;
  std::shared_ptr<Promise<bool>> event = std::make_shared<Promise<bool>>(shared->executor);
};

}  // namespace tanist::client::async
/// @endcond
