#include "client/mqtt/net/websocket.hpp"

#include <array>
#include <vector>

#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/rfc7230.hpp>
#include <boost/beast/websocket/stream.hpp>

#include "coordination/base/text.hpp"
#include "coordination/base/units.hpp"
#include "coordination/transport/loop_impl.hpp"

namespace tanist::mqtt::net {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;
namespace http = beast::http;
namespace websocket = beast::websocket;
using boost::system::error_code;
using Request = http::request<http::empty_body>;

/// A browser sends all the cookies of the host.
constexpr std::size_t max_request_bytes = 16_KiB;

// Beast's own `close` would wait for the answer.
constexpr std::string_view normal_close_frame = "\x88\x02\x03\xE8";
constexpr std::string_view unsupported_data_close_frame = "\x88\x02\x03\xEB";

/// For Beast's handlers, which cannot be copied.
transport::Task to_task(auto function) {
  return [held = std::make_shared<decltype(function)>(std::move(function))] { (*held)(); };
}

/// What Beast reads and writes during one call of the codec, and the steps that it has yet to take.
struct Exchange {
  asio::execution_context& context;  // Beast wants one for a timer, which is never set.
  std::string_view input{};
  std::string* output = nullptr;
  std::vector<transport::Task> steps{};
  transport::Task waiting_read{};

  /// Until Beast can do no more without more input.
  void run() {
    while (!steps.empty() || (waiting_read && !input.empty())) {
      if (steps.empty()) steps.push_back(std::exchange(waiting_read, nullptr));
      for (const transport::Task& step : std::exchange(steps, {})) step();
    }
  }
};

// NOLINTBEGIN(readability-identifier-naming): Asio and Beast look for these names.
struct StepExecutor {
  Exchange* exchange;

  asio::execution_context& query(asio::execution::context_t) const noexcept {
    return exchange->context;
  }
  static constexpr auto query(asio::execution::blocking_t) noexcept {
    return asio::execution::blocking.never;
  }
  template <class Function>
  void execute(Function function) const {
    exchange->steps.push_back(to_task(std::move(function)));
  }
  bool operator==(const StepExecutor&) const noexcept = default;
};

/// The exchange, as the socket that Beast expects. A write takes all its bytes at once, so that
/// a blocking one cannot fall into the middle of a pong.
struct MemorySocket {
  using executor_type = StepExecutor;

  Exchange& exchange;

  StepExecutor get_executor() const noexcept { return {&exchange}; }

  std::size_t read_some(const auto& buffers, error_code& error) {
    const std::size_t size = asio::buffer_copy(buffers, asio::buffer(exchange.input));
    exchange.input.remove_prefix(size);
    error = {};
    return size;
  }

  std::size_t write_some(const auto& buffers, error_code& error) {
    for (const asio::const_buffer buffer : beast::buffers_range_ref(buffers))
      exchange.output->append(static_cast<const char*>(buffer.data()), buffer.size());
    error = {};
    return beast::buffer_bytes(buffers);
  }

  std::size_t read_some(const auto& buffers) {
    error_code none;
    return read_some(buffers, none);
  }

  std::size_t write_some(const auto& buffers) {
    error_code none;
    return write_some(buffers, none);
  }

  void async_read_some(const auto& buffers, auto handler) {
    exchange.waiting_read = to_task([this, buffers, handler = std::move(handler)]() mutable {
      handler(error_code(), read_some(buffers));
    });
  }

  void async_write_some(const auto& buffers, auto handler) {
    get_executor().execute(
        beast::bind_front_handler(std::move(handler), error_code(), write_some(buffers)));
  }

  // The stream below closes the real socket.
  [[maybe_unused]] friend void beast_close_socket(MemorySocket& /*socket*/) {}
  friend void async_teardown(beast::role_type /*role*/, MemorySocket& socket, auto handler) {
    socket.get_executor().execute(beast::bind_front_handler(std::move(handler), error_code()));
  }
};
// NOLINTEND(readability-identifier-naming)

/// Empty if the client offers none, and nothing if it offers only others.
std::optional<std::string> choose_subprotocol(const Request& request) {
  const auto [first, last] = request.equal_range(http::field::sec_websocket_protocol);
  if (first == last) return "";
  for (const char* const known : {"mqtt", "mqttv3.1"}) {
    for (auto field = first; field != last; ++field) {
      for (const std::string_view offered : http::token_list(field->value()))
        if (offered == known) return known;
    }
  }
  return std::nullopt;
}

class WebSocketCodec final : public Codec {
 public:
  WebSocketCodec(asio::execution_context& context, const Origins& origins)
      : origins_(origins), exchange_{context}, stream_(MemorySocket{exchange_}) {
    upgrade_->parser.header_limit(max_request_bytes);
    stream_.binary(true);
    stream_.auto_fragment(false);
    stream_.read_message_max(0);  // No message is gathered here, and packets have their own limit.
  }

  Result<> decode(std::string_view bytes, std::string& payload, std::string& wire) override {
    exchange_.input = bytes;
    exchange_.output = &wire;
    payload_ = &payload;
    std::string after_request;
    if (upgrade_) {
      TRY(read_request(bytes));
      if (!upgrade_->parser.is_done()) return {};
      TRY(accept(upgrade_->parser.get()));
      exchange_.input = after_request = std::move(upgrade_->unparsed);
      upgrade_.reset();
      read();
    }
    exchange_.run();
    return outcome_;
  }

  bool is_established() const override { return !upgrade_; }

  void encode(std::string_view payload, std::string& wire) override {
    exchange_.output = &wire;
    error_code only_once_closed;
    stream_.write(asio::buffer(payload), only_once_closed);
  }

  void close(std::string& wire) override { wire += normal_close_frame; }

 private:
  struct Upgrade {
    http::request_parser<http::empty_body> parser;
    std::string unparsed;
    std::size_t parsed_bytes = 0;
  };

  Error refuse(std::string_view status, const std::string& reason) const {
    *exchange_.output += fmt::format(
        "HTTP/1.1 {}\r\nConnection: close\r\nContent-Type: text/plain; charset=utf-8\r\n"
        "X-Content-Type-Options: nosniff\r\nContent-Length: {}\r\n\r\n{}\n",
        status, reason.size() + 1, reason);
    return {Errc::refused, reason};
  }

  Result<> read_request(std::string_view bytes) {
    auto& [parser, unparsed, parsed_bytes] = *upgrade_;
    unparsed += bytes;
    error_code error;
    const std::size_t size = parser.put(asio::buffer(unparsed), error);
    unparsed.erase(0, size);
    // The parser's own limit begins anew with each call.
    parsed_bytes += size;
    if (error == http::error::header_limit || parsed_bytes > max_request_bytes) {
      return refuse("431 Request Header Fields Too Large",
                    fmt::format("the request has over {}", format_size(max_request_bytes)));
    }
    if (error == http::error::need_more || (!error && parser.is_done())) return {};
    return refuse("400 Bad Request", "this port is for MQTT over WebSocket");
  }

  Result<> accept(const Request& request) {
    if (!websocket::is_upgrade(request))
      return refuse("400 Bad Request", "this port is for MQTT over WebSocket");
    for (auto [field, last] = request.equal_range(http::field::origin); field != last; ++field) {
      if (origins_.allows(field->value())) continue;
      return refuse("403 Forbidden", fmt::format("the origin {} is not allowed (see --origin)",
                                                 quote(field->value())));
    }
    const std::optional<std::string> subprotocol = choose_subprotocol(request);
    if (!subprotocol) return refuse("400 Bad Request", "the subprotocol 'mqtt' is not offered");
    stream_.set_option(websocket::stream_base::decorator(
        [chosen = *subprotocol](websocket::response_type& response) {
          response.set(http::field::server, "tanist");
          if (!chosen.empty()) response.set(http::field::sec_websocket_protocol, chosen);
        }));
    error_code error;
    stream_.accept(request, error);
    if (error) return Error{Errc::refused, error.message()};
    return {};
  }

  void read() {
    stream_.async_read_some(asio::buffer(buffer_), [this](error_code error, std::size_t size) {
      if (error) {
        outcome_ = Error{Errc::io, error.message()};
      } else if (stream_.got_text()) {
        *exchange_.output += unsupported_data_close_frame;
        outcome_ = Error{Errc::corrupt, "MQTT needs binary frames"};
      } else {
        payload_->append(buffer_.data(), size);
        read();
      }
    });
  }

  const Origins& origins_;
  Exchange exchange_;
  websocket::stream<MemorySocket, /*deflateSupported=*/false> stream_;
  std::unique_ptr<Upgrade> upgrade_ = std::make_unique<Upgrade>();  // Until it is accepted.
  std::array<char, 2_KiB> buffer_{};
  std::string* payload_ = nullptr;  // During `decode`.
  Result<> outcome_;
};

}  // namespace

std::unique_ptr<Codec> make_websocket_codec(transport::Loop& loop, const Origins& origins) {
  return std::make_unique<WebSocketCodec>(loop.impl().io, origins);
}

}  // namespace tanist::mqtt::net
