// Three nodes, and one quorum queue with a member on each. It confirms once two have synced.
// Every client uses the queue's leader, which saves a hop.
#include <amqp.h>
#include <amqp_tcp_socket.h>

#include <set>
#include <span>

#include "tests/bench/peers/queue.hpp"
#include "tests/bench/peers/servers.hpp"

namespace tanist::bench {
namespace {

constexpr int rabbitmq_nodes = 3;
constexpr std::size_t max_unconfirmed = 4000;
constexpr std::size_t max_unconfirmed_bytes = 32_MiB;

// RabbitMQ's guide to acknowledgements advises a prefetch of 100 to 300, and acks in batches.
constexpr std::uint16_t prefetch = 300;
constexpr std::uint64_t jobs_per_ack = 100;

amqp_bytes_t bytes_of(std::string_view text) {
  return {text.size(), const_cast<char*>(text.data())};
}
std::string_view view_of(amqp_bytes_t bytes) {
  return {static_cast<const char*>(bytes.bytes), bytes.len};
}

/// A connection with one channel, for one queue. One thread at a time may use it.
class AmqpChannel {
 public:
  AmqpChannel(int port, std::string queue) : queue_(std::move(queue)) {
    check(amqp_socket_open(amqp_tcp_socket_new(state()), "127.0.0.1", port), "connect");
    check(amqp_login(state(), "/", 0, AMQP_DEFAULT_FRAME_SIZE, 0, AMQP_SASL_METHOD_PLAIN, "guest",
                     "guest"),
          "log in");
    amqp_channel_open(state(), channel);
    check_reply("open a channel");
  }

  std::string versions() const {
    const amqp_table_t* table = amqp_get_server_properties(state());
    for (const auto& entry : std::span(table->entries, std::size_t(table->num_entries))) {
      if (view_of(entry.key) == "version") {
        return fmt::format("RabbitMQ {}; rabbitmq-c {}", view_of(entry.value.value.bytes),
                           amqp_version());
      }
    }
    throw std::runtime_error("RabbitMQ has told no version");
  }

  /// Makes the queue if it is new. Returns how many of its jobs wait for a worker.
  std::uint32_t declare() {
    amqp_table_entry_t type{bytes_of("x-queue-type"),
                            {AMQP_FIELD_KIND_UTF8, {.bytes = bytes_of("quorum")}}};
    const amqp_queue_declare_ok_t* declared =
        amqp_queue_declare(state(), channel, bytes_of(queue_), /*passive=*/0, /*durable=*/1,
                           /*exclusive=*/0, /*auto_delete=*/0, {1, &type});
    check_reply("declare a queue");
    return declared->message_count;
  }

  void delete_queue() {
    amqp_queue_delete(state(), channel, bytes_of(queue_), /*if_unused=*/0, /*if_empty=*/0);
  }

  void turn_confirms_on() {
    amqp_confirm_select(state(), channel);
    check_reply("turn confirms on");
  }

  void publish(std::string_view payload) {
    const amqp_basic_properties_t persistent{._flags = AMQP_BASIC_DELIVERY_MODE_FLAG,
                                             .delivery_mode = AMQP_DELIVERY_PERSISTENT};
    check(amqp_basic_publish(state(), channel, amqp_empty_bytes, bytes_of(queue_), 0, 0,
                             &persistent, bytes_of(payload)),
          "publish");
    unconfirmed_.insert(++published_);  // Tags count from 1.
    const std::size_t window = std::min(max_unconfirmed, max_unconfirmed_bytes / payload.size());
    while (unconfirmed_.size() >= window) take_confirm();
  }

  void await_confirms() {
    while (!unconfirmed_.empty()) take_confirm();
  }

  /// Ends by closing the channel, which returns any unacknowledged job to the queue.
  void work(const Handler& handler, const std::stop_token& stop) {
    amqp_basic_qos(state(), channel, 0, prefetch, /*global=*/0);
    check_reply("set the prefetch");
    amqp_basic_consume(state(), channel, bytes_of(queue_), amqp_empty_bytes, /*no_local=*/0,
                       /*no_ack=*/0, /*exclusive=*/0, amqp_empty_table);
    check_reply("consume");
    std::uint64_t handled = 0;
    std::uint64_t acknowledged = 0;
    while (!stop.stop_requested() || acknowledged < handled) {
      const std::optional<std::uint64_t> tag = handle_next(handler);
      handled = tag.value_or(handled);
      if (handled - acknowledged < (tag ? jobs_per_ack : 1)) continue;
      check(amqp_basic_ack(state(), channel, handled, /*multiple=*/1), "acknowledge");
      acknowledged = handled;
    }
    check(amqp_channel_close(state(), channel, AMQP_REPLY_SUCCESS), "close a channel");
  }

 private:
  static constexpr amqp_channel_t channel = 1;

  amqp_connection_state_t state() const { return state_.get(); }

  static void check(int status, std::string_view what) {
    if (status == AMQP_STATUS_OK) return;
    throw std::runtime_error(
        fmt::format("RabbitMQ cannot {}: {}", what, amqp_error_string2(status)));
  }

  static void check(const amqp_rpc_reply_t& reply, std::string_view what) {
    if (reply.reply_type == AMQP_RESPONSE_NORMAL) return;
    if (reply.reply_type == AMQP_RESPONSE_LIBRARY_EXCEPTION) check(reply.library_error, what);
    throw std::runtime_error(fmt::format("RabbitMQ refuses to {}", what));
  }

  void check_reply(std::string_view what) const { check(amqp_get_rpc_reply(state()), what); }

  void take_confirm() {
    throw_if_interrupted();
    amqp_maybe_release_buffers(state());
    amqp_frame_t frame{};
    timeval timeout{.tv_sec = patience / 1s};
    check(amqp_simple_wait_frame_noblock(state(), &frame, &timeout), "confirm");
    require(
        frame.frame_type == AMQP_FRAME_METHOD && frame.payload.method.id == AMQP_BASIC_ACK_METHOD,
        "RabbitMQ has refused a job");
    const auto* ack = static_cast<const amqp_basic_ack_t*>(frame.payload.method.decoded);
    if (ack->multiple != 0)
      unconfirmed_.erase(unconfirmed_.begin(), unconfirmed_.lower_bound(ack->delivery_tag));
    unconfirmed_.erase(ack->delivery_tag);
  }

  /// Returns the job's tag, or nothing if none comes soon.
  std::optional<std::uint64_t> handle_next(const Handler& handler) {
    amqp_maybe_release_buffers(state());
    amqp_envelope_t envelope{};
    timeval timeout{.tv_usec = 10'000};
    const amqp_rpc_reply_t reply = amqp_consume_message(state(), &envelope, &timeout, 0);
    if (reply.library_error == AMQP_STATUS_TIMEOUT) return std::nullopt;
    check(reply, "deliver");
    handler(view_of(envelope.message.body));
    const std::uint64_t tag = envelope.delivery_tag;
    amqp_destroy_envelope(&envelope);
    return tag;
  }

  std::string queue_;
  std::uint64_t published_ = 0;
  std::set<std::uint64_t> unconfirmed_;
  std::unique_ptr<amqp_connection_state_t_, decltype(&amqp_destroy_connection)> state_{
      amqp_new_connection(), amqp_destroy_connection};
};

class RabbitCluster {
 public:
  RabbitCluster() {
    servers_.start("sh", {},
                   fmt::format("exec epmd -d -d -address 127.0.0.1 -port {}", epmd_port()),
                   "entering the main select() loop");
    for (int index = 0; index < rabbitmq_nodes; ++index) start_node(index);
  }

  /// Of the node that leads every queue, since all are declared there.
  int port() const { return servers_.port(0); }

  /// Returns the publisher of a new queue. Names must differ in their first three letters.
  AmqpChannel add_queue(const std::string& name) {
    AmqpChannel publisher(port(), name);
    publisher.declare();
    await("a queue with three members", [&] { return members_of(name) == rabbitmq_nodes; });
    publisher.turn_confirms_on();
    return publisher;
  }

 private:
  int epmd_port() const { return servers_.port(2 * rabbitmq_nodes); }

  /// Of all the nodes, which therefore share the cookie that the first makes.
  deploy::fs::path home() const { return servers_.next_folder().parent_path(); }

  /// It joins those before it, and reads none of the system's settings.
  void start_node(int index) {
    std::string settings = fmt::format("listeners.tcp.1 = 127.0.0.1:{}\n", servers_.port(index));
    settings += "cluster_formation.peer_discovery_backend = classic_config\n";
    for (int peer = 0; peer <= index; ++peer) {
      settings += fmt::format("cluster_formation.classic_config.nodes.{} = rabbit{}@localhost\n",
                              peer + 1, peer);
    }
    // RUNNING_UNDER_SYSTEMD makes the script become the server, so that the process is ours to
    // kill. Bound schedulers would crowd the three nodes onto the first core.
    constexpr std::string_view script = R"(
      set -e
      cd '{folder}'
      echo '{settings}' >rabbitmq.conf
      export HOME="$PWD/.." RUNNING_UNDER_SYSTEMD=true RABBITMQ_SCHEDULER_BIND_TYPE=u
      export ERL_EPMD_ADDRESS=127.0.0.1 ERL_EPMD_PORT={epmd}
      export ERL_FLAGS='-start_epmd false -kernel inet_dist_use_interface {{127,0,0,1}}'
      export RABBITMQ_NODENAME=rabbit{index}@localhost RABBITMQ_DIST_PORT={distribution}
      export RABBITMQ_CONFIG_FILE="$PWD/rabbitmq.conf" RABBITMQ_CONFIG_FILES="$PWD/conf.d"
      export RABBITMQ_CONF_ENV_FILE="$PWD/env" RABBITMQ_ADVANCED_CONFIG_FILE="$PWD/advanced.config"
      export RABBITMQ_ENABLED_PLUGINS_FILE="$PWD/plugins" RABBITMQ_MNESIA_BASE="$PWD/data"
      export RABBITMQ_LOG_BASE="$PWD" RABBITMQ_LOGS=-
      exec /usr/lib/rabbitmq/bin/rabbitmq-server
    )";
    servers_.start("sh", {},
                   fmt::format(script, fmt::arg("folder", servers_.next_folder().string()),
                               fmt::arg("settings", settings), fmt::arg("epmd", epmd_port()),
                               fmt::arg("index", index),
                               fmt::arg("distribution", servers_.port(rabbitmq_nodes + index))),
                   "Server startup complete");
  }

  /// Each member keeps its log in a folder that is named after the virtual host and the queue.
  std::ptrdiff_t members_of(const std::string& queue) const {
    std::string prefix = "2F_";
    for (const char letter : queue.substr(0, 3)) prefix += char(std::toupper(letter));
    std::ptrdiff_t found = 0;
    for (const auto& entry : deploy::fs::recursive_directory_iterator(home()))
      found += entry.path().filename().string().starts_with(prefix) ? 1 : 0;
    return found;
  }

  Servers servers_;
};

class RabbitQueue : public Queue {
 public:
  std::string version() override { return publisher_.versions(); }

  void load(std::uint64_t jobs) override {
    Payload payload(job_bytes);
    for (std::uint64_t job = 0; job < jobs; ++job) publisher_.publish(payload.numbered(job));
    publisher_.await_confirms();
  }

  void add_worker(Handler handler) override {
    workers_.add([port = cluster_.port(), handler = std::move(handler)](
                     const std::stop_token& stop) { AmqpChannel(port, name).work(handler, stop); });
  }

  /// AMQP neither confirms an ack nor counts the missing ones, so the workers leave first.
  void await_acknowledged() override {
    workers_.stop();
    await("RabbitMQ's queue to be empty", [this] { return publisher_.declare() == 0; });
  }

 private:
  static constexpr const char* name = "jobs";

  RabbitCluster cluster_;
  AmqpChannel publisher_ = cluster_.add_queue(name);
  WorkerThreads workers_;
};

/// A queue as a topic. It gives each message to one consumer, so it can have only one.
class RabbitTopic : public Broker {
 public:
  RabbitTopic(RabbitCluster& cluster, std::string name)
      : port_(cluster.port()), name_(std::move(name)), publisher_(cluster.add_queue(name_)) {}

  ~RabbitTopic() override {
    consumer_.stop();
    publisher_.delete_queue();
  }

  std::string version() override { return publisher_.versions(); }

  void subscribe(Handler handler) override {
    require(consumer_.size() == 0, "a queue cannot fan out");
    consumer_.add([this, handler = std::move(handler)](const std::stop_token& stop) {
      AmqpChannel(port_, name_).work(handler, stop);
    });
  }

  void publish(std::size_t /*topic*/, std::string_view payload) override {
    publisher_.publish(payload);
  }

  void flush() override { publisher_.await_confirms(); }

 private:
  int port_;
  std::string name_;
  AmqpChannel publisher_;
  WorkerThreads consumer_;
};

}  // namespace

std::unique_ptr<Broker> start_rabbitmq(const Load& /*load*/) {
  static RabbitCluster cluster;
  static int queues = 0;
  return std::make_unique<RabbitTopic>(cluster, fmt::format("q{:02}", ++queues));
}

std::unique_ptr<Queue> start_rabbitmq_queue() { return std::make_unique<RabbitQueue>(); }

}  // namespace tanist::bench
