#pragma once

#include <map>
#include <string_view>
#include <utility>

#include "client/mqtt/protocol/packets.hpp"

namespace tanist::mqtt {

/// Writes the packets for one client, in its version and within its limits. A packet that is too
/// large for it loses its reason string, and is left out if that does not help.
class Encoder {
 public:
  void set_terms(const ClientTerms& terms) { terms_ = terms; }
  const ClientTerms& terms() const { return terms_; }

  /// 3.1.1 has no code for some failures, and is then sent nothing.
  void connack(const Connack& connack);

  /// False if it is too large.
  bool publish(const Delivery& delivery, PacketId id, bool is_duplicate);
  void acknowledge(const Acknowledgement& acknowledgement);
  void answer_filters(const FilterAnswers& answers);
  void pingresp();

  /// Only MQTT 5 has it.
  void disconnect(const Answer& answer);

  std::size_t size() const { return out_.size(); }
  std::string take() { return std::exchange(out_, {}); }

 private:
  using Parts = std::initializer_list<std::string_view>;

  bool is_v5() const { return terms_.version == Version::v5; }
  bool packet(PacketType type, unsigned flags, Parts parts);
  void explained(PacketType type, std::string_view before, std::string_view why,
                 std::string_view after = {});

  ClientTerms terms_;
  std::map<std::string, std::uint16_t> aliases_;  // The first topics get them, for good.
  std::string out_;
};

}  // namespace tanist::mqtt
