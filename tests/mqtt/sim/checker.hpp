#pragma once

#include <stdexcept>

#include "client/mqtt/state/filters.hpp"
#include "client/mqtt/state/session_table.hpp"

namespace tanist::mqtt::sim {

/// Holds a run against the invariants of docs/mqtt-design.md, and throws at the first that fails.
/// Every payload is unique.
class Checker {
 public:
  static void require(bool holds, const std::string& otherwise) {
    if (!holds) throw std::runtime_error(otherwise);
  }

  void on_table(Offset next, const SessionTable& table) {
    if (raw(next) % 64 != 0) return;  // A difference would last.
    const std::string state =
        fmt::format("{} {} {}", table.bytes(), table.shares().size(), table.snapshot());
    const auto [first, is_new] = tables_.emplace(next, std::hash<std::string>()(state));
    require(first->second == std::hash<std::string>()(state),
            fmt::format("M1: two tables differ at offset {}", next));
  }

  void on_stored(const ApplicationMessage& message) {
    const bool is_once = message.qos == Qos::exactly_once || message.topic == "wills";
    const bool is_new = stored_.emplace(message.payload, Stored{message, stored_.size()}).second;
    require(is_new || !is_once, fmt::format("M3: {} is stored twice", message.payload));
  }

  bool is_stored(const std::string& payload) const { return stored_.contains(payload); }
  std::size_t stored() const { return stored_.size(); }

  void on_acknowledged(const std::string& payload) const {
    require(is_stored(payload), fmt::format("{} is acknowledged, and not stored", payload));
  }

  /// `reader` is a persistent session, or all the members of a shared subscription.
  void on_delivered(const std::string& reader, const std::string& payload, int qos) {
    require(is_stored(payload), fmt::format("{} is delivered, and not stored", payload));
    const Stored& stored = stored_.at(payload);
    const bool is_new = delivered_[reader].insert(payload).second;
    require(is_new || qos < 2, fmt::format("M4: {} has got {} twice", reader, payload));
    if (!is_new || is_shared(reader)) return;
    std::size_t& last = last_delivered_[{reader, stored.message.topic}];
    require(std::exchange(last, stored.number) <= stored.number,
            fmt::format("{} has got {} out of order", reader, payload));
  }

  /// A message on those topics that the reader has yet to get.
  std::optional<std::string> owed_to(const std::string& reader, std::string_view pattern) {
    for (const auto& [payload, stored] : stored_) {
      if (matches(pattern, stored.message.topic) && !delivered_[reader].contains(payload))
        return payload;
    }
    return std::nullopt;
  }

 private:
  struct Stored {
    ApplicationMessage message;
    std::size_t number;
  };

  std::map<Offset, std::size_t> tables_;
  std::map<std::string, Stored> stored_;
  std::map<std::string, std::set<std::string>> delivered_;
  std::map<std::pair<std::string, std::string>, std::size_t> last_delivered_;
};

/// Follows one retained topic, whose payloads count up, through a client without a session (M5).
class RetainedChecker {
 public:
  void on_acknowledged(const std::string& payload) { acknowledged_ = number_of(payload); }

  void on_subscribing() {
    least_ = acknowledged_;
    latest_.reset();
  }

  void on_delivered(const std::string& payload) {
    const int number = number_of(payload);
    Checker::require(latest_ ? number <= *latest_ + 1 : number >= least_,
                     fmt::format("M5: {} comes after {}", payload, latest_.value_or(0)));
    latest_ = std::max(latest_.value_or(0), number);
  }

  bool is_up_to_date() const { return latest_.value_or(0) == acknowledged_; }

 private:
  static int number_of(const std::string& payload) {
    return std::stoi(payload.substr(payload.find(':') + 1));
  }

  int acknowledged_ = 0;
  int least_ = 0;
  std::optional<int> latest_;
};

}  // namespace tanist::mqtt::sim
