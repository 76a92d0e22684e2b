#include <mosquitto.h>

#include "tests/bench/peers/mqtt/works.hpp"
#include "tests/bench/reporting.hpp"

namespace tanist::bench {
namespace {

/// The library on the caller's thread, as its manual describes for those who have their own loop.
class LibmosquittoClient final : public mqtt_client::Client {
 public:
  LibmosquittoClient(mqtt_client::Poller& poller, int port, mqtt_client::Settings settings,
                     std::size_t window)
      : settings_(std::move(settings)) {
    static const int initialised = mosquitto_lib_init();
    check(initialised);
    const mqtt_client::Connect& connect = settings_.connect;
    handle_.reset(mosquitto_new(connect.client_id.c_str(), !connect.persistent, this));
    require(handle_ != nullptr, "libmosquitto cannot make a client");
    check(mosquitto_int_option(handle_.get(), MOSQ_OPT_TCP_NODELAY, 1));
    check(mosquitto_int_option(handle_.get(), MOSQ_OPT_SEND_MAXIMUM, static_cast<int>(window)));
    set_callbacks();
    check(mosquitto_connect(handle_.get(), "127.0.0.1", port, connect.keep_alive_seconds));
    poller.add(mosquitto_socket(handle_.get()), *this);
  }

  void publish(const mqtt_client::Publish& message) override {
    topic_ = message.topic;
    ++in_flight_;  // At QoS 0, until the packet is written.
    check(mosquitto_publish(handle_.get(), nullptr, topic_.c_str(),
                            static_cast<int>(message.payload.size()), message.payload.data(),
                            message.qos, false));
  }

  // One call may read just one packet.
  void read() override {
    for (std::size_t before = SIZE_MAX; std::exchange(before, received_) != received_;)
      check(mosquitto_loop_read(handle_.get(), 1));
    if (failure_) std::rethrow_exception(failure_);
  }

  bool flush() override {
    if (mosquitto_want_write(handle_.get())) check(mosquitto_loop_write(handle_.get(), 1));
    return !mosquitto_want_write(handle_.get());
  }

  bool is_open() const override { return mosquitto_socket(handle_.get()) >= 0; }
  bool is_ready() const override { return is_ready_; }
  std::size_t in_flight() const override { return in_flight_; }

 private:
  static LibmosquittoClient& from(void* self) { return *static_cast<LibmosquittoClient*>(self); }

  static void check(int code) {
    if (code != MOSQ_ERR_SUCCESS)
      throw std::runtime_error(fmt::format("libmosquitto: {}", mosquitto_strerror(code)));
  }

  void set_callbacks() {
    mosquitto_connect_callback_set(handle_.get(), [](mosquitto* handle, void* self, int code) {
      const mqtt_client::Settings& settings = from(self).settings_;
      from(self).is_ready_ = code == 0 && settings.filter.empty();
      if (!settings.filter.empty())
        mosquitto_subscribe(handle, nullptr, settings.filter.c_str(), settings.qos);
    });
    mosquitto_subscribe_callback_set(handle_.get(),
                                     [](mosquitto*, void* self, int, int, const int* granted) {
                                       from(self).is_ready_ = *granted == from(self).settings_.qos;
                                     });
    mosquitto_publish_callback_set(handle_.get(),
                                   [](mosquitto*, void* self, int) { --from(self).in_flight_; });
    mosquitto_message_callback_set(handle_.get(),
                                   [](mosquitto*, void* self, const mosquitto_message* message) {
                                     from(self).on_message(*message);
                                   });
  }

  void on_message(const mosquitto_message& message) {
    ++received_;
    const std::string_view payload(static_cast<const char*>(message.payload),
                                   static_cast<std::size_t>(message.payloadlen));
    try {
      settings_.on_message({message.topic, payload, message.qos});
    } catch (const std::exception&) {
      failure_ = std::current_exception();  // It must not unwind through C.
    }
  }

  const mqtt_client::Settings settings_;
  std::unique_ptr<mosquitto, void (*)(mosquitto*)> handle_{nullptr, mosquitto_destroy};
  std::string topic_;
  bool is_ready_ = false;
  std::size_t in_flight_ = 0;
  std::size_t received_ = 0;
  std::exception_ptr failure_;
};

}  // namespace

std::unique_ptr<mqtt_client::Client> connect_libmosquitto(mqtt_client::Poller& poller, int port,
                                                          mqtt_client::Settings settings,
                                                          std::size_t window) {
  return std::make_unique<LibmosquittoClient>(poller, port, std::move(settings), window);
}

}  // namespace tanist::bench
