#pragma once

#include <utility>

#include <boost/asio/deferred.hpp>
#include <tanist/asio_steps.hpp>
#include <tanist/tanist.hpp>

// Only this header needs Boost, 1.81 or later, and no other includes it.
namespace tanist {

/// A `Publisher` for Asio. `AsioClient::async_open_publisher` opens one, and `AsioClient` has the
/// rules for all operations. Destroying it closes it in the background.
class AsioPublisher {
 public:
  /// The type of the executor on which handlers run if they have none of their own.
  using executor_type = boost::asio::any_io_executor;

  /// Makes an empty one, as a failed opening gives. It can only be assigned to or destroyed.
  AsioPublisher() = default;

  /// Returns the client's executor.
  executor_type get_executor() const { return shared_->executor; }

  /// Returns the publisher underneath, for calls such as `role`. Do not publish or close through
  /// it.
  Publisher& next_layer() { return shared_->handle; }

  /// Copies the payload, publishes it, and completes with `(error_code, Receipt)` once its fate is
  /// known. Whatever that fate is, it is no error.
  ///
  /// Any number may be under way, and their messages go in the order in which they were started.
  /// When the publisher is too far ahead they wait for room, up to 256 MiB, and further ones fail
  /// as `busy`. One that is cancelled while it waits for room is never sent. After that, total
  /// cancellation is ignored, and any other leaves the message's fate unknown.
  template <boost::asio::completion_token_for<void(boost::system::error_code, Receipt)> Token =
                boost::asio::deferred_t>
  auto async_publish(std::string_view payload, const MessageOptions& options, Token&& token = {}) {
    return client::async::launch<void(boost::system::error_code, Receipt)>(
        client::async::PublishStep{shared_.get(), std::string(payload), options}, get_executor(),
        std::forward<Token>(token));
  }

  /// Publishes as the other overload does, with no headers, key flag or mark.
  template <boost::asio::completion_token_for<void(boost::system::error_code, Receipt)> Token =
                boost::asio::deferred_t>
  auto async_publish(std::string_view payload, Token&& token = {}) {
    const MessageOptions defaults;
    return async_publish(payload, defaults, std::forward<Token>(token));
  }

  /// Aborts the messages that wait for room, flushes the others, and gives up the claim. Completes
  /// with `(error_code)`, which is `unreachable` if the cluster has not confirmed that in time.
  template <boost::asio::completion_token_for<void(boost::system::error_code)> Token =
                boost::asio::deferred_t>
  auto async_close(Token&& token = {}) {
    return client::async::launch<void(boost::system::error_code)>(
        client::async::CloseStep<State>{shared_.get()}, get_executor(), std::forward<Token>(token));
  }

  /// @cond
  template <client::async::unsafe_with_temporaries<Receipt> Token = boost::asio::deferred_t>
  void async_publish(std::string_view, MessageOptions&&,
                     Token&& = {}) = delete;  // GCC 12: put the options in a variable.

  /// @endcond

 private:
  using State = client::async::SharedPublisher;
  friend struct client::async::OpenStep<AsioPublisher, State>;
  explicit AsioPublisher(client::async::Owner<State> shared) : shared_(std::move(shared)) {}

  client::async::Owner<State> shared_;
};

/// A `Subscription` for Asio. `AsioClient::async_subscribe` opens one, and `AsioClient` has the
/// rules for all operations. Destroying it closes it in the background.
class AsioSubscription {
 public:
  /// The type of the executor on which handlers run if they have none of their own.
  using executor_type = boost::asio::any_io_executor;

  /// Makes an empty one, as a failed opening gives. It can only be assigned to or destroyed.
  AsioSubscription() = default;

  /// Returns the client's executor.
  executor_type get_executor() const { return shared_->executor; }

  /// Returns the subscription underneath, for calls such as `has_caught_up`. Do not read or close
  /// through it.
  Subscription& next_layer() { return shared_->handle; }

  /// Completes with `(error_code, Message)` at the next message. The error is `eof` once the
  /// subscription has come to `until` or is closed, and `already_started` while another receive is
  /// under way. A cancellation of any type loses no message.
  ///
  /// Starting it confirms a durable subscription's previous message, unless there is `manual_ack`.
  /// `on_gap` and the other callbacks that come in order with the messages run on the handler's
  /// executor, before the handler.
  template <boost::asio::completion_token_for<void(boost::system::error_code, Message)> Token =
                boost::asio::deferred_t>
  auto async_receive(Token&& token = {}) {
    return receive<Message>(std::forward<Token>(token));
  }

  /// Receives as `async_receive` does, and completes with `(error_code, Window)`: the window that
  /// ends with the next message.
  template <boost::asio::completion_token_for<void(boost::system::error_code, Window)> Token =
                boost::asio::deferred_t>
  auto async_receive_window(Token&& token = {}) {
    return receive<Window>(std::forward<Token>(token));
  }

  /// Aborts the receive that is under way, if any. Another can be started at once.
  void cancel() { shared_->cancel(); }

  /// Aborts the receive that is under way, and ends the subscription. It confirms no further
  /// message. Completes with `(error_code)`, which is `unreachable` if a durable subscription's
  /// acknowledgements were not committed in time.
  template <boost::asio::completion_token_for<void(boost::system::error_code)> Token =
                boost::asio::deferred_t>
  auto async_close(Token&& token = {}) {
    return client::async::launch<void(boost::system::error_code)>(
        client::async::CloseStep<State>{shared_.get()}, get_executor(), std::forward<Token>(token));
  }

 private:
  using State = client::async::SharedSubscription;
  friend struct client::async::OpenStep<AsioSubscription, State>;
  explicit AsioSubscription(client::async::Owner<State> shared) : shared_(std::move(shared)) {}

  template <class Item, class Token>
  auto receive(Token&& token) {
    return client::async::launch<void(boost::system::error_code, Item)>(
        client::async::ReceiveStep<Item>{shared_.get()}, get_executor(),
        std::forward<Token>(token));
  }

  client::async::Owner<State> shared_;
};

/// A `Client` whose operations take Asio's completion tokens. It is in `<tanist/asio.hpp>`.
///
/// No call waits for the cluster, nor does a destructor. A handler runs on its own executor, or
/// else on the client's, and never inside the call that starts its operation. Until then both
/// executors count it as work. Any thread may start an operation, and its arguments are copied.
///
/// Where `Client` would throw, the handler gets an error code that equals the `Exception::Kind`.
/// An operation that is cancelled, or cut short by closing, gets `operation_aborted`.
///
/// GCC 12 corrupts a temporary aggregate in a `co_await` expression. So with that compiler, an
/// operation that can be awaited takes its options only from a variable.
///
/// Like a socket, a client and its handles must not outlive their execution context. Destroying
/// that waits until they have closed.
class AsioClient {
 public:
  /// The type of the executor on which handlers run if they have none of their own.
  using executor_type = boost::asio::any_io_executor;

  /// Returns at once, and connects in the background. It throws as `Client` does. The callbacks in
  /// `options` run on the library's thread, and not on `executor`.
  AsioClient(executor_type executor, std::string_view zookeeper, ClientOptions options = {})
      : shared_(std::make_shared<State>(std::move(executor), zookeeper, std::move(options))) {
    shared_->service.add({shared_.get(), &shared_->handle});
  }

  /// Returns the executor that it was made with.
  executor_type get_executor() const { return shared_->executor; }

  /// Returns the client underneath, for repliers, workers and administration. Its calls block. Do
  /// not close it.
  Client& next_layer() { return shared_->handle; }

  /// Opens a publisher as `Client::publisher` does, and completes with
  /// `(error_code, AsioPublisher)`. Total cancellation is ignored, and any other releases the
  /// claim.
  template <boost::asio::completion_token_for<void(boost::system::error_code, AsioPublisher)>
                Token = boost::asio::deferred_t>
  auto async_open_publisher(std::string_view topic, const PublisherOptions& options,
                            Token&& token = {}) {
    return open<AsioPublisher, client::async::SharedPublisher>(topic, options,
                                                               std::forward<Token>(token));
  }

  /// Opens a publisher as the other overload does, with the default options.
  template <boost::asio::completion_token_for<void(boost::system::error_code, AsioPublisher)>
                Token = boost::asio::deferred_t>
  auto async_open_publisher(std::string_view topic, Token&& token = {}) {
    const PublisherOptions defaults;
    return async_open_publisher(topic, defaults, std::forward<Token>(token));
  }

  /// Opens a subscription as `Client::subscribe` does, and completes with
  /// `(error_code, AsioSubscription)`. From then on no later message is missed.
  template <boost::asio::completion_token_for<void(boost::system::error_code, AsioSubscription)>
                Token = boost::asio::deferred_t>
  auto async_subscribe(std::string_view topic, const SubscribeOptions& options,
                       Token&& token = {}) {
    return open<AsioSubscription, client::async::SharedSubscription>(topic, options,
                                                                     std::forward<Token>(token));
  }

  /// Opens a subscription as the other overload does, with the default options.
  template <boost::asio::completion_token_for<void(boost::system::error_code, AsioSubscription)>
                Token = boost::asio::deferred_t>
  auto async_subscribe(std::string_view topic, Token&& token = {}) {
    const SubscribeOptions defaults;
    return async_subscribe(topic, defaults, std::forward<Token>(token));
  }

  /// Sends a request as `Client::request` does, and completes with `(error_code, Message)`. Total
  /// cancellation is ignored. After any other, the replier may still handle the request.
  template <boost::asio::completion_token_for<void(boost::system::error_code, Message)> Token =
                boost::asio::deferred_t>
  auto async_request(std::string_view topic, std::string_view payload,
                     const RequestOptions& options, Token&& token = {}) {
    return client::async::launch<void(boost::system::error_code, Message)>(
        client::async::RequestStep{shared_.get(), std::string(topic), std::string(payload),
                                   options},
        get_executor(), std::forward<Token>(token));
  }

  /// Sends a request as the other overload does, with no headers and the client's timeout.
  template <boost::asio::completion_token_for<void(boost::system::error_code, Message)> Token =
                boost::asio::deferred_t>
  auto async_request(std::string_view topic, std::string_view payload, Token&& token = {}) {
    const RequestOptions defaults;
    return async_request(topic, payload, defaults, std::forward<Token>(token));
  }

  /// Closes the client and all its handles, as `Client::close` does, and completes with
  /// `(error_code)`. Destroying the client does the same in the background.
  template <boost::asio::completion_token_for<void(boost::system::error_code)> Token =
                boost::asio::deferred_t>
  auto async_close(Token&& token = {}) {
    return client::async::launch<void(boost::system::error_code)>(
        client::async::CloseStep<State>{shared_.get()}, get_executor(), std::forward<Token>(token));
  }

  /// @cond
  template <client::async::unsafe_with_temporaries<AsioPublisher> Token = boost::asio::deferred_t>
  void async_open_publisher(std::string_view, PublisherOptions&&,
                            Token&& = {}) = delete;  // GCC 12: put the options in a variable.
  template <
      client::async::unsafe_with_temporaries<AsioSubscription> Token = boost::asio::deferred_t>
  void async_subscribe(std::string_view, SubscribeOptions&&,
                       Token&& = {}) = delete;  // GCC 12: put the options in a variable.
  template <client::async::unsafe_with_temporaries<Message> Token = boost::asio::deferred_t>
  void async_request(std::string_view, std::string_view, RequestOptions&&,
                     Token&& = {}) = delete;  // GCC 12: put the options in a variable.

  /// @endcond

 private:
  using State = client::async::SharedClient;

  template <class Public, class Opened, class Token>
  auto open(std::string_view topic, const typename Opened::Options& options, Token&& token) {
    return client::async::launch<void(boost::system::error_code, Public)>(
        client::async::OpenStep<Public, Opened>{shared_.get(), std::string(topic), options},
        get_executor(), std::forward<Token>(token));
  }

  client::async::Owner<State> shared_;
};

}  // namespace tanist
