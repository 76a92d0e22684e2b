#include "client/mqtt/core/admission.hpp"

#include "client/mqtt/core/permissions.hpp"
#include "coordination/base/names.hpp"

namespace tanist::mqtt {

Connack negotiate(Connect& connect, Context& context) {
  const Limits& limits = context.limits;
  const bool is_v5 = connect.terms.version == Version::v5;
  if (connect.client_id.size() > max_name_bytes) {
    return {{Reason::client_id_not_valid,
             fmt::format("a client id has {} bytes at most", max_name_bytes)}};
  }
  if (connect.client_id.empty() && !is_v5 && !connect.clean_start)
    return {{Reason::client_id_not_valid, "a persistent session needs a client id"}};

  connect.terms.max_aliases = std::min(connect.terms.max_aliases, Limits::max_aliases);
  Connack connack{.receive_maximum = Limits::receive_maximum,
                  .max_packet_bytes = static_cast<std::uint32_t>(limits.max_packet_bytes),
                  .max_aliases = Limits::max_aliases};
  if (connect.client_id.empty())
    connack.client_id = connect.client_id = fmt::format("tanist{:016x}", context.random.nonzero());
  if (connect.will) connect.will->message.publisher = connect.client_id;

  const auto longest_expiry = limits.max_session_expiry_seconds();
  if (connect.session_expiry_seconds > longest_expiry)
    connack.session_expiry_seconds = connect.session_expiry_seconds = longest_expiry;
  const auto longest_silence = static_cast<std::uint16_t>(limits.max_keep_alive / 1s);
  if (is_v5 && longest_silence > 0 &&
      (connect.keep_alive_seconds == 0 || connect.keep_alive_seconds > longest_silence))
    connack.keep_alive_seconds = connect.keep_alive_seconds = longest_silence;

  Encoder trial;
  trial.set_terms(connect.terms);
  trial.connack(connack);
  if (trial.size() > 0) return connack;
  return {{Reason::packet_too_large, "its maximum packet size is too small for a CONNACK"}};
}

Answer admit(const Connect& connect, const User& user, const Context& context) {
  const Limits& limits = context.limits;
  const SessionTable& table = context.table;
  if (table.sessions().size() >= limits.max_sessions && table.find(connect.client_id) == nullptr) {
    return {Reason::quota_exceeded,
            fmt::format("the cluster has its limit of {} MQTT sessions (--max-sessions)",
                        limits.max_sessions)};
  }
  if (const Result<AskedRank> rank = read_rank(connect.user_properties); !rank)
    return {Reason::implementation_specific, rank.error().message};
  if (!connect.will) return {};
  const ApplicationMessage& will = connect.will->message;
  if (!context.fits_in_record(will) ||
      table.wills().bytes() + will.footprint() > limits.max_retained_bytes) {
    return {Reason::quota_exceeded, fmt::format("wills have their limit of {} (--max-retained)",
                                                format_size(limits.max_retained_bytes))};
  }
  return may_publish(user, will.topic);
}

}  // namespace tanist::mqtt
