#include "coordination/monitoring/http_server.hpp"

#include <charconv>
#include <list>
#include <optional>
#include <thread>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>

#include "coordination/base/text.hpp"
#include "coordination/base/units.hpp"

namespace tanist::monitoring {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using boost::system::error_code;
using Tcp = asio::ip::tcp;

constexpr std::size_t max_request_bytes = 8_KiB;

/// For a whole request to arrive and its response to leave.
constexpr Duration exchange_timeout = 5s;

/// After a failure to accept, such as having no descriptor left.
constexpr Duration accept_retry = 100ms;

/// A socket on `::` also takes IPv4, whose addresses it then gives in the form of IPv6.
bool is_loopback(const asio::ip::address& address) {
  if (address.is_v4() || !address.to_v6().is_v4_mapped()) return address.is_loopback();
  return asio::ip::make_address_v4(asio::ip::v4_mapped, address.to_v6()).is_loopback();
}

/// As in a form. A `%` without two hex digits stands for itself.
std::string percent_decode(std::string_view text) {
  std::string decoded;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const std::string_view digits = text.substr(at + 1, 2);
    const char* const end = std::to_address(digits.end());
    unsigned char byte = 0;
    const bool is_escape = text[at] == '%' && digits.size() == 2 &&
                           std::from_chars(digits.data(), end, byte, 16).ptr == end;
    decoded += is_escape ? static_cast<char>(byte) : text[at] == '+' ? ' ' : text[at];
    at += is_escape ? 2 : 0;
  }
  return decoded;
}

/// Kept alive by its pending operations, which `close` ends.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(Tcp::socket socket, const HttpServer::Handler& handler)
      : socket_(std::move(socket)), deadline_(socket_.get_executor()), handler_(handler) {}

  auto deadline() const { return deadline_.expiry(); }
  bool is_open() const { return socket_.is_open(); }

  void close() {
    error_code ignored;
    socket_.close(ignored);
    deadline_.cancel();
  }

  void read() {
    deadline_.expires_after(exchange_timeout);
    deadline_.async_wait([self = shared_from_this()](error_code cancelled) {
      if (!cancelled) self->close();
    });
    parser_.emplace().header_limit(max_request_bytes);
    http::async_read_header(
        socket_, buffer_, *parser_,
        [self = shared_from_this()](error_code error, std::size_t) { self->on_read(error); });
  }

 private:
  void on_read(error_code error) {
    if (error == http::error::header_limit || error == http::error::buffer_overflow)
      return refuse(
          {431, fmt::format("a request has {} at most\n", format_size(max_request_bytes))});
    if (error == http::error::end_of_stream || !is_open()) return close();
    if (error) return refuse({400, "this is not a request that HTTP/1.1 allows here\n"});

    const auto& request = parser_->get();
    const bool is_preflight = request.method() == http::verb::options &&
                              request[http::field::access_control_request_method] == "GET";
    if (request.method() != http::verb::get && request.method() != http::verb::head &&
        !is_preflight)
      return refuse(
          {.status = 405, .body = "this is read-only\n", .headers{{"Allow", "GET, HEAD"}}});
    if (!parser_->is_done()) return refuse({413, "a request has no body here\n"});

    const std::string_view target = request.target();
    const std::string_view path = target.substr(0, target.find('?'));
    write(handler_({.path = path,
                    .query = target.substr(std::min(path.size() + 1, target.size())),
                    .host = request[http::field::host],
                    .origin = request[http::field::origin],
                    .authorization = request[http::field::authorization],
                    .is_preflight = is_preflight,
                    .is_on_loopback = is_loopback(socket_.local_endpoint(error).address())}),
          request.keep_alive());
  }

  void refuse(Response response) { write(std::move(response), false); }

  void write(Response response, bool keep_alive) {
    response_ = {};
    response_.result(response.status);
    response_.set(http::field::content_type, response.type);
    for (const auto& [name, value] : response.headers) response_.set(name, value);
    response_.content_length(response.body.size());
    if (parser_->get().method() != http::verb::head) response_.body() = std::move(response.body);
    response_.keep_alive(keep_alive);
    http::async_write(socket_, response_,
                      [self = shared_from_this(), keep_alive](error_code error, std::size_t) {
                        if (error || !self->is_open()) return self->close();
                        if (keep_alive) return self->read();
                        self->socket_.shutdown(Tcp::socket::shutdown_send, error);
                        self->drain();
                      });
  }

  /// Closing with bytes unread would reset the connection, and the client might lose the response.
  void drain() {
    buffer_.clear();
    socket_.async_read_some(buffer_.prepare(max_request_bytes),
                            [self = shared_from_this()](error_code error, std::size_t) {
                              error ? self->close() : self->drain();
                            });
  }

  Tcp::socket socket_;
  asio::steady_timer deadline_;
  const HttpServer::Handler& handler_;
  boost::beast::flat_buffer buffer_{max_request_bytes};
  std::optional<http::request_parser<http::empty_body>> parser_;
  http::response<http::string_body> response_;
};

}  // namespace

std::string Request::parameter(std::string_view name) const {
  const std::string prefix = std::string(name) + '=';
  for (const std::string& pair : split(query, '&')) {
    if (pair.starts_with(prefix)) return percent_decode(pair.substr(prefix.size()));
  }
  return "";
}

class HttpServer::Impl {
 public:
  explicit Impl(Handler handler) : handler_(std::move(handler)) {}
  ~Impl() {
    io_.stop();
    if (thread_.joinable()) thread_.join();
  }

  Result<> listen(const Address& address, std::size_t max_connections) {
    max_connections_ = max_connections;
    try {
      acceptor_ = Tcp::acceptor(io_, {asio::ip::make_address(address.host), address.port});
    } catch (const boost::system::system_error& error) {
      return fail(Errc::io, "cannot serve HTTP on {}: {}", address.text(), error.code().message());
    }
    accept();
    thread_ = std::thread([this] { io_.run(); });
    return {};
  }

 private:
  void accept() {
    acceptor_.async_accept([this](error_code error, Tcp::socket socket) {
      if (error) {
        retry_.expires_after(accept_retry);
        return retry_.async_wait([this](error_code) { accept(); });
      }
      make_room();
      connections_.emplace_back(std::make_shared<Connection>(std::move(socket), handler_))->read();
      accept();
    });
  }

  void make_room() {
    connections_.remove_if([](const auto& connection) { return !connection->is_open(); });
    if (connections_.size() < max_connections_) return;
    (*std::ranges::min_element(connections_, {}, &Connection::deadline))->close();
  }

  Handler handler_;
  std::size_t max_connections_ = 0;
  asio::io_context io_{1};
  Tcp::acceptor acceptor_{io_};
  asio::steady_timer retry_{io_};
  std::list<std::shared_ptr<Connection>> connections_;
  std::thread thread_;
};

HttpServer::HttpServer(Handler handler) : impl_(std::make_unique<Impl>(std::move(handler))) {}
HttpServer::~HttpServer() = default;

Result<> HttpServer::listen(const Address& address, std::size_t max_connections) {
  return impl_->listen(address, max_connections);
}

}  // namespace tanist::monitoring
