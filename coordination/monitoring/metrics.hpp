#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "coordination/base/time.hpp"

namespace prometheus {
struct MetricFamily;
}

namespace tanist::monitoring {

/// The figures of one scrape. A family is a counter if its name ends in `_total`.
class Metrics {
 public:
  static constexpr const char* content_type = "text/plain; version=0.0.4; charset=utf-8";

  struct Label {
    std::string name;
    std::string value;
  };

  Metrics();
  ~Metrics();

  /// Begins a family whose series `add` gives.
  void family(const std::string& name, const std::string& help);

  void add(const std::vector<Label>& labels, auto value) {
    add_series(labels, static_cast<double>(value));
  }

  void single(const std::string& name, const std::string& help, auto value) {
    family(name, help);
    add({}, value);
  }

  /// `counts` has one for each bound, and one for the rest. They are not cumulative.
  void histogram(const std::string& name, const std::string& help, std::span<const Duration> bounds,
                 std::span<const std::uint64_t> counts, Duration sum);

  /// The families `process_*`.
  void add_process();

  std::string text() const;

 private:
  void add_series(const std::vector<Label>& labels, double value);

  std::vector<prometheus::MetricFamily> families_;
};

}  // namespace tanist::monitoring
