#include "client/mqtt/core/connection.hpp"

#include "client/mqtt/core/admission.hpp"
#include "coordination/base/text.hpp"

namespace tanist::mqtt {
namespace {

/// A client that sends and does not read is not read from either, beyond so many bytes of answers.
constexpr std::size_t max_unread_answer_bytes = 256_KiB;

/// A connection may always have so much of a packet, whatever the others have.
constexpr std::size_t assured_input_bytes = 64_KiB;

/// A will may have fallen to a gateway that has died since.
constexpr Duration longest_wait_for_earlier = 2s;

}  // namespace

Connection::Connection(Context& context, Authenticator& users, const Hooks& hooks,
                       std::unique_ptr<Stream> stream, Answer refusal)
    : peer_{context, [this] { wake(); }},
      users_(users),
      hooks_(hooks),
      stream_(std::move(stream)),
      refusal_(std::move(refusal)),
      heard_at_(context.now) {
  stream_->start(*this);
}

Connection::~Connection() { context_.input_bytes -= input_.size(); }

void Connection::wake() {
  if (!std::exchange(is_awake_, true)) hooks_.wake(*this);
}

void Connection::on_bytes(std::string_view bytes) {
  input_ += bytes;
  context_.input_bytes += bytes.size();
  has_spoken_ = true;
  wake();
}

void Connection::on_drained() {
  unread_answer_bytes_ = 0;
  wake();
}

void Connection::on_closed() {
  has_peer_gone_ = true;
  wake();
}

void Connection::on_dealt(PacketId id) {
  if (stage_ == Stage::connected) outbound_->on_dealt(id);
}

void Connection::run() {
  is_awake_ = false;
  if (std::exchange(has_spoken_, false) && stage_ == Stage::connected) heard_at_ = context_.now;
  if (stage_ == Stage::awaiting_earlier && !peer_.failure &&
      ((greeting_->predecessor.expired() &&
        !context_.table.wills().is_unsettled(key().client_id)) ||
       context_.now - greeting_->recorded_at > longest_wait_for_earlier))
    accept();

  const std::size_t written = peer_.out.size();
  if (inbound_) inbound_->advance();
  if (stream_) read_packets();
  if (inbound_) inbound_->advance();
  if (stage_ == Stage::connected && !peer_.failure) subscriptions_->answer();
  if (stream_ && stream_->unsent_bytes() > 0) unread_answer_bytes_ += peer_.out.size() - written;

  if (stage_ == Stage::connected && !peer_.failure) {
    outbound_->send();
    subscriptions_->advance();
  }
  if (stream_ && peer_.failure) say_goodbye(*peer_.failure);
  write();
  const bool is_greeting = stage_ != Stage::awaiting_connect && stage_ != Stage::connected;
  if (stream_ && (peer_.failure || (has_peer_gone_ && !held_up_ && !is_greeting))) close();
  if (stream_ && held_up_ && can_take(*held_up_)) wake();
  if (stage_ >= Stage::draining) leave();
}

void Connection::write() {
  const std::string bytes = peer_.out.take();
  if (!stream_ || has_peer_gone_) return;
  if (!bytes.empty()) stream_->write(bytes);
  stream_->set_paused(held_up_.has_value());

  // What it had to stop at may be able to go on now.
  const bool has_filled_socket = bytes.size() >= Limits::max_unsent_bytes;
  if (has_filled_socket && stream_->unsent_bytes() == 0) wake();
}

void Connection::read_packets() {
  std::string_view rest = input_;
  held_up_.reset();
  while (stream_ && !peer_.failure) {
    const std::optional<FixedHeader> header = peek_header(rest);
    if (!header) break;
    if (stage_ == Stage::awaiting_connect && header->type == PacketType::connect &&
        !header->is_malformed)
      peer_.out.set_terms({version_of_connect(*header, rest)});
    if (!can_take(header->type)) {
      held_up_ = header->type;
      break;
    }
    if (Answer allowed = check(*header); allowed.is_failure()) fail(std::move(allowed));
    if (peer_.failure || rest.size() < header->packet_bytes) break;
    ClientPacket packet = decode(*header, rest, peer_.out.terms().version);
    rest.remove_prefix(header->packet_bytes);
    std::visit([this](auto& each) { on(each); }, packet);
  }
  if (rest.size() == input_.size()) return;
  context_.input_bytes -= input_.size() - rest.size();
  std::string(rest).swap(input_);  // Which also gives the memory back.
}

/// A client's SUBSCRIBE comes after the messages that it has published before.
bool Connection::can_take(PacketType type) const {
  if (stage_ != Stage::connected) return stage_ == Stage::awaiting_connect;
  if (unread_answer_bytes_ > max_unread_answer_bytes && !has_peer_gone_) return false;
  switch (type) {
    case PacketType::publish:
    case PacketType::pubrel:
      return inbound_->has_room() && !subscriptions_->is_busy();
    case PacketType::subscribe:
    case PacketType::unsubscribe:
      return inbound_->is_idle() && !subscriptions_->is_busy();
    case PacketType::pingreq:
    case PacketType::puback:
    case PacketType::pubrec:
    case PacketType::pubcomp:
      return true;
    default:
      return !subscriptions_->is_busy();
  }
}

Answer Connection::check(const FixedHeader& header) const {
  if (header.is_malformed) return {Reason::malformed_packet, "a packet's length is malformed"};
  const bool is_first = stage_ == Stage::awaiting_connect;
  if (is_first != (header.type == PacketType::connect))
    return {Reason::protocol_error, "the first packet must be a CONNECT, and no other"};
  const std::size_t most =
      std::min(context_.limits.max_packet_bytes, is_first ? Limits::max_connect_bytes : SIZE_MAX);
  if (header.packet_bytes > most)
    return {Reason::packet_too_large, fmt::format("a packet has over {}", format_size(most))};
  if (header.packet_bytes > assured_input_bytes &&
      context_.input_bytes + context_.waiting_bytes >
          Limits::max_total_partial_bytes + Limits::max_total_waiting_bytes)
    return {Reason::server_busy, "the gateway has too many large packets under way"};
  return {};
}

void Connection::on(Violation& violation) {
  if (violation.terms) peer_.out.set_terms(*violation.terms);
  fail(std::move(violation.answer));
}

void Connection::on(Connect& connect) {
  const Connack connack = negotiate(connect, context_);
  peer_.out.set_terms(connect.terms);
  peer_.key.client_id = connect.client_id;
  if (refusal_.is_failure()) return fail(refusal_);
  if (connack.answer.is_failure()) return fail(connack.answer);

  stage_ = Stage::authenticating;
  Credentials credentials{std::move(connect.user_name), std::move(connect.password),
                          stream_->certified_name(), stream_->peer()};
  greeting_ = std::make_unique<Greeting>(Greeting{std::move(connect), connack});
  users_.authenticate(std::move(credentials),
                      [weak = weak_from_this()](Authenticator::Verdict verdict) {
                        if (const auto self = weak.lock())
                          self->on_authenticated(std::move(verdict));
                      });
}

void Connection::on_authenticated(Authenticator::Verdict verdict) {
  if (stage_ != Stage::authenticating || peer_.failure) return;
  if (!verdict) {
    const bool is_busy = verdict.error().code == Errc::busy;
    return fail({is_busy ? Reason::server_busy : Reason::not_authorized, verdict.error().message});
  }
  peer_.user = *verdict;
  Connect& connect = greeting_->connect;
  if (Answer admitted = admit(connect, *peer_.user, context_); admitted.is_failure())
    return fail(std::move(admitted));
  stage_ = Stage::recording;
  expiry_seconds_ = connect.session_expiry_seconds;
  context_.journal.append(
      Connected{connect.client_id, peer_.user->name, connect.clean_start, expiry_seconds_,
                ProducerId{context_.random.nonzero()}, std::move(connect.will)},
      [this](const Applied& applied) { on_recorded(applied); });
}

void Connection::on_recorded(const Applied& applied) {
  wake();
  if (!applied.is_accepted) {
    stage_ = stream_ ? Stage::authenticating : Stage::finished;
    return fail({Reason::not_authorized, "this client id has a session of another user"});
  }
  stage_ = stream_ ? Stage::awaiting_earlier : Stage::draining;
  peer_.key.epoch = applied.place.offset;
  peer_.producer = peer_.session()->producer;
  peer_.is_persistent = applied.was_known || expiry_seconds_ > 0;
  greeting_->connack.has_session = applied.was_known;
  greeting_->entry = applied.place.entry;
  greeting_->recorded_at = context_.now;
  hooks_.on_session(*this);
}

void Connection::accept() {
  const std::unique_ptr<Greeting> greeting = std::move(greeting_);
  stage_ = Stage::connected;
  ++context_.stats.connects;
  sends_will_ = true;
  heard_at_ = context_.now;
  longest_silence_ = greeting->connect.keep_alive_seconds * 1500ms;
  peer_.out.connack(greeting->connack);
  inbound_.emplace(peer_, *read_rank(greeting->connect.user_properties));
  outbound_.emplace(peer_, stream_);
  subscriptions_.emplace(peer_, *outbound_, greeting->entry);
  outbound_->send();
}

void Connection::on(Acknowledgement& acknowledgement) {
  if (acknowledgement.type == PacketType::pubrel) return inbound_->add_release(acknowledgement.id);
  outbound_->on(acknowledgement);
}

void Connection::on(Disconnect& disconnect) {
  const std::uint32_t expiry = disconnect.session_expiry_seconds.value_or(expiry_seconds_);
  if (expiry_seconds_ == 0 && expiry > 0)
    return fail({Reason::protocol_error, "a DISCONNECT cannot make a session persistent"});
  expiry_seconds_ = std::min(expiry, context_.limits.max_session_expiry_seconds());
  sends_will_ = disconnect.reason != Reason::success;
  write();
  close();
}

void Connection::revoke() {
  sends_will_ = false;
  fail({Reason::not_authorized, "its user has been changed or removed"});
}

void Connection::say_goodbye(const Answer& answer) {
  ++context_.stats.closes[raw(answer.reason)];
  if (answer.reason != Reason::server_shutting_down) {
    context_.warn(fmt::format("closing the connection of {} from {}: {}", quote(key().client_id),
                              stream_->peer(), answer.why));
  }
  if (stage_ == Stage::connected) return peer_.out.disconnect(answer);
  const bool is_takeover = answer.reason == Reason::session_taken_over;  // No CONNACK can say it.
  peer_.out.connack({{is_takeover ? Reason::unspecified_error : answer.reason, answer.why}});
}

void Connection::close() {
  stream_.reset();
  if (stage_ == Stage::connected) {
    outbound_->close();
    subscriptions_->close();
  }
  if (stage_ < Stage::recording) {
    stage_ = Stage::finished;
  } else if (stage_ > Stage::recording) {
    stage_ = Stage::draining;
  }
}

/// A will comes after the client's last messages, and QoS 2 messages need their session. Otherwise
/// the record does not wait, or the client's next CONNECT might overtake it.
void Connection::leave() {
  if (inbound_ && inbound_->is_idle()) inbound_.reset();
  if (stage_ == Stage::left && !inbound_) stage_ = Stage::finished;
  if (stage_ != Stage::draining || (inbound_ && (sends_will_ || expiry_seconds_ > 0))) return;
  stage_ = Stage::leaving;
  context_.journal.append(Disconnected{key(), sends_will_, expiry_seconds_},
                          [this](const Applied&) {
                            stage_ = Stage::left;
                            wake();
                          });
}

void Connection::abandon(const Answer& answer) {
  if (!stream_) return;
  if (stage_ == Stage::connected) {
    say_goodbye(answer);
  } else if (stage_ != Stage::awaiting_connect) {
    peer_.out.connack({{Reason::server_unavailable, answer.why}});
  }
  write();
  stream_.reset();
}

void Connection::tick() {
  if (!stream_) return;
  const Duration silence = context_.now - heard_at_;
  if (stage_ != Stage::connected) {
    if (stage_ == Stage::awaiting_earlier) wake();
    if (silence <= context_.limits.connect_timeout) return;
    if (stage_ != Stage::awaiting_connect)
      return fail({Reason::server_unavailable, "the cluster has not answered in time"});
    peer_.out.set_terms({});
    return fail({Reason::keep_alive_timeout, "no CONNECT has come in time (--connect-timeout)"});
  }
  inbound_->tick();
  outbound_->tick();
  subscriptions_->tick();

  // A client is not silent while it is the gateway that does not read.
  if (has_spoken_ || (held_up_ && unread_answer_bytes_ <= max_unread_answer_bytes)) {
    heard_at_ = context_.now;
  } else if (longest_silence_ > 0s && silence > longest_silence_) {
    fail({Reason::keep_alive_timeout, "it has been silent for one and a half keep-alives"});
  }
}

}  // namespace tanist::mqtt
