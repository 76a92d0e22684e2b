#include "coordination/monitoring/metrics.hpp"

#include <prometheus/text_serializer.h>
#include <unistd.h>

#include <ctime>
#include <fstream>
#include <limits>

namespace tanist::monitoring {
namespace {

using prometheus::ClientMetric;
using prometheus::MetricType;
using Seconds = std::chrono::duration<double>;

const WallTime started_at = wall_now();

}  // namespace

Metrics::Metrics() = default;
Metrics::~Metrics() = default;

void Metrics::family(const std::string& name, const std::string& help) {
  const auto type = name.ends_with("_total") ? MetricType::Counter : MetricType::Gauge;
  families_.push_back({name, help, type, {}});
}

void Metrics::add_series(const std::vector<Label>& labels, double value) {
  ClientMetric& series = families_.back().metric.emplace_back();
  for (const Label& label : labels) series.label.push_back({label.name, label.value});
  series.counter.value = series.gauge.value = value;
}

void Metrics::histogram(const std::string& name, const std::string& help,
                        std::span<const Duration> bounds, std::span<const std::uint64_t> counts,
                        Duration sum) {
  ClientMetric series;
  ClientMetric::Histogram& histogram = series.histogram;
  histogram.sample_sum = Seconds(sum).count();
  for (std::size_t position = 0; position < counts.size(); ++position) {
    histogram.sample_count += counts[position];
    histogram.bucket.push_back(
        {histogram.sample_count, position < bounds.size()
                                     ? Seconds(bounds[position]).count()
                                     : std::numeric_limits<double>::infinity()});
  }
  families_.push_back({name, help, MetricType::Histogram, {std::move(series)}});
}

void Metrics::add_process() {
  single("process_start_time_seconds", "When the process began, since 1970.",
         Seconds(started_at.time_since_epoch()).count());
  single("process_cpu_seconds_total", "User and system time of all its threads.",
         static_cast<double>(std::clock()) / CLOCKS_PER_SEC);
  long all_pages = 0;
  long resident_pages = 0;
  if (std::ifstream("/proc/self/statm") >> all_pages >> resident_pages) {
    single("process_resident_memory_bytes", "Its resident memory.",
           resident_pages * ::sysconf(_SC_PAGESIZE));
  }
}

std::string Metrics::text() const { return prometheus::TextSerializer().Serialize(families_); }

}  // namespace tanist::monitoring
