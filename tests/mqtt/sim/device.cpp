#include "tests/mqtt/sim/device.hpp"

namespace tanist::mqtt::sim {
namespace {

/// It always takes the lowest packet id that is free, so ids are used again as soon as can be.
constexpr std::size_t max_outgoing = 8;

/// It sends no PINGREQ, so this stands in for a ping that has no answer.
constexpr Duration longest_silence = 3s;

}  // namespace

Device::Device(Scheduler& scheduler, std::function<SimGateway*()> pick, Settings settings)
    : scheduler_(scheduler), pick_(std::move(pick)), settings_(std::move(settings)) {
  connect();
  watch();
}

void Device::require(bool holds, std::string_view otherwise) const {
  if (!holds)
    throw std::runtime_error(fmt::format("{}: {}", settings_.connect.client_id, otherwise));
}

void Device::watch() {
  if (has_left_) return;
  if (!is_idle() && scheduler_.now() - heard_at_ > longest_silence) reconnect(true);
  scheduler_.at(scheduler_.now() + 500ms, [this] { watch(); });
}

void Device::connect() {
  if (has_left_ || socket_) return;
  heard_at_ = scheduler_.now();
  SimGateway* gateway = pick_();
  if (gateway == nullptr) return;
  socket_ = std::make_shared<Socket>(
      Socket{[this](std::string_view bytes) { on_bytes(bytes); }, [this] { reconnect(true); }});
  gateway->connect(socket_);
  settings_.connect.will_payload =
      fmt::format("{} {}", settings_.connect.client_id, ++connections_);
  std::string out;
  mqtt_client::put_connect(out, settings_.connect);
  socket_->write(out);
}

void Device::reconnect(bool is_silent) {
  if (socket_ && !is_silent) socket_->close();
  socket_.reset();
  input_.clear();
  has_connack_ = false;
  scheduler_.at(scheduler_.now() + scheduler_.random().between(0ms, 50ms), [this] { connect(); });
}

void Device::leave(bool with_disconnect) {
  has_left_ = true;
  if (with_disconnect) socket_->write(std::string("\xE0\x00", 2));
  reconnect(true);
}

void Device::publish() {
  if (!is_ready() || settings_.publishes.topic.empty() || outgoing_.size() == max_outgoing) return;
  mqtt_client::PacketId id = 1;
  while (std::ranges::count(outgoing_, id, &Exchange::id) > 0) ++id;
  const PacketType awaited = settings_.publishes.qos == 2 ? PacketType::pubrec : PacketType::puback;
  if (outgoing_.empty()) heard_at_ = scheduler_.now();
  outgoing_.push_back(
      {id, awaited, fmt::format("{}:{}", settings_.connect.client_id, ++published_)});
  send(outgoing_.back(), false);
}

void Device::send(const Exchange& exchange, bool is_duplicate) {
  if (exchange.awaited == PacketType::pubcomp) return acknowledge(PacketType::pubrel, exchange.id);
  mqtt_client::Publish message = settings_.publishes;
  message.payload = exchange.payload;
  std::string out;
  mqtt_client::put_publish(out, settings_.connect.version, exchange.id, message);
  if (is_duplicate) mqtt_client::mark_duplicate(out);
  socket_->write(out);
}

void Device::acknowledge(PacketType type, mqtt_client::PacketId id) {
  std::string out;
  mqtt_client::put_ack(out, type, id);
  socket_->write(out);
}

void Device::on_bytes(std::string_view bytes) {
  heard_at_ = scheduler_.now();
  const std::string all = std::exchange(input_, {}).append(bytes);
  std::string_view rest = all;
  while (const auto packet = mqtt_client::take_packet(rest, settings_.connect.version)) on(*packet);
  input_ = rest;
}

void Device::on(const mqtt_client::Packet& packet) {
  if (packet.type == PacketType::connack) return on_connack(packet);
  require(has_connack_, "a packet has come before the CONNACK");
  if (packet.type == PacketType::publish) {
    const bool is_two = packet.message.qos == 2;
    if (!is_two || unreleased_.insert(packet.id).second) settings_.on_message(packet.message);
    if (packet.message.qos > 0)
      acknowledge(is_two ? PacketType::pubrec : PacketType::puback, packet.id);
  } else if (packet.type == PacketType::pubrel) {
    unreleased_.erase(packet.id);
    acknowledge(PacketType::pubcomp, packet.id);
  } else if (packet.type == PacketType::suback) {
    require(packet.reason <= 2 && awaited_subacks_-- > 0, "a SUBACK is wrong");
  } else if (packet.type == PacketType::disconnect) {
    require(packet.reason != 0x81 && packet.reason != 0x82, "it is blamed for a violation");
  } else {
    on_answer(packet);
  }
}

/// It subscribes at every connection, as many clients do.
void Device::on_connack(const mqtt_client::Packet& connack) {
  if (connack.reason != 0) return;
  require(connack.session_present || !has_session_, "its session is lost");
  has_connack_ = true;
  has_session_ = settings_.connect.persistent;
  if (!has_session_) unreleased_.clear();
  for (const Exchange& exchange : outgoing_) send(exchange, true);
  if (settings_.on_subscribing) settings_.on_subscribing();
  awaited_subacks_ = settings_.filters.size();
  std::string out;
  for (const auto& [filter, qos] : settings_.filters)
    mqtt_client::put_subscribe(out, settings_.connect.version, 1000, filter, qos);
  socket_->write(out);
}

void Device::on_answer(const mqtt_client::Packet& answer) {
  const auto exchange = std::ranges::find(outgoing_, answer.id, &Exchange::id);
  require(exchange != outgoing_.end() && exchange->awaited == answer.type, "an answer is not due");
  const bool is_stored = answer.type != PacketType::pubcomp && answer.reason == 0;
  if (is_stored) settings_.on_acknowledged(exchange->payload);
  if (!is_stored || answer.type != PacketType::pubrec) return void(outgoing_.erase(exchange));
  exchange->awaited = PacketType::pubcomp;
  send(*exchange, false);
}

}  // namespace tanist::mqtt::sim
