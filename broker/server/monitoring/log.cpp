#include "broker/server/monitoring/log.hpp"

#include <atomic>
#include <mutex>
#include <thread>

#include <fmt/chrono.h>
#include <spdlog/async.h>
#include <spdlog/details/null_mutex.h>
#include <spdlog/sinks/base_sink.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

#include "broker/server/monitoring/labels.hpp"
#include "broker/server/monitoring/records.hpp"
#include "coordination/base/text.hpp"

namespace tanist::monitoring {
namespace {

using Level = spdlog::level::level_enum;

/// A subject may have `burst` lines at once, and earns one back in each `interval`.
struct RateLimit {
  const char* subject;
  int burst;
  Duration interval;
};

constexpr node::PerValue<Subject, RateLimit> rate_limits{{{"broker", 50, 2s},
                                                          {"replication", 100, 1s},
                                                          {"peer", 20, 2s},
                                                          {"handover", 50, 1s},
                                                          {"client", 10, 5s}}};

/// From the first line that is left out until that is said.
constexpr Duration omission_delay = 5s;

/// A thread of its own writes them, so that a blocked stderr stops nothing. The oldest give way.
constexpr std::size_t max_waiting_lines = 1024;
constexpr Duration longest_drain = 1s;

std::string utc_now() {
  const Duration time = wall_now().time_since_epoch();
  return fmt::format("{:%FT%T}.{:03}Z", fmt::gmtime(time / 1s), time % 1s / 1ms);
}

class Logger {
 public:
  Logger(LogFormat format, BrokerId self) : format_(format), self_(self) {
    out_->set_pattern(format == LogFormat::json ? "%v" : "%Y-%m-%d %H:%M:%S.%e %^%l%$: %v");
  }

  /// Whether a line may be written now. One that may not is counted.
  bool admit(Subject subject) {
    const std::scoped_lock lock(mutex_);
    const RateLimit& limit = rate_limits.at(raw(subject));
    Bucket& bucket = buckets_.at(raw(subject));
    const Instant now = steady_now();
    const Instant refilled_at = std::max(bucket.refilled_at, now) + limit.interval;
    if (refilled_at - now <= limit.burst * limit.interval) {
      bucket.refilled_at = refilled_at;
      return true;
    }
    if (bucket.omitted++ == 0) bucket.first_omitted_at = now;
    ++omitted_;
    return false;
  }

  void write(Subject subject, Level level, std::string_view message, const Json& fields) {
    if (format_ == LogFormat::text) return out_->log(level, "{}", printable(message));
    Json line{{"time", utc_now()},
              {"level", fmt::to_string(spdlog::level::to_string_view(level))},
              {"broker", self_},
              {"subject", rate_limits.at(raw(subject)).subject},
              {"message", printable(message)}};
    line.update(fields);
    out_->log(level, "{}", to_line(line));
  }

  void report_omissions(Duration older_than) {
    const std::scoped_lock lock(mutex_);
    for (std::size_t position = 0; position < buckets_.size(); ++position) {
      Bucket& bucket = buckets_.at(position);
      if (bucket.omitted == 0 || steady_now() - bucket.first_omitted_at < older_than) continue;
      const std::uint64_t lines = std::exchange(bucket.omitted, 0);
      write(static_cast<Subject>(position), Level::warn,
            fmt::format("left out {} {} line(s), which came too fast", lines,
                        rate_limits.at(position).subject),
            {{"omitted", lines}});
    }
  }

  bool drain() {
    out_->flush();  // It queues behind the last line, so that is written once this is taken.
    const Instant deadline = steady_now() + longest_drain;
    while (writer_->queue_size() > 0 && steady_now() < deadline) std::this_thread::sleep_for(1ms);
    return writer_->queue_size() == 0;
  }

  std::uint64_t omitted() const { return omitted_ + writer_->overrun_counter(); }

 private:
  struct Bucket {
    Instant refilled_at{};
    std::uint64_t omitted = 0;
    Instant first_omitted_at{};
  };

  LogFormat format_;
  BrokerId self_;
  std::shared_ptr<spdlog::details::thread_pool> writer_ =
      std::make_shared<spdlog::details::thread_pool>(max_waiting_lines, 1);
  std::shared_ptr<spdlog::logger> out_ = std::make_shared<spdlog::async_logger>(
      "", std::make_shared<spdlog::sinks::stderr_color_sink_mt>(), writer_,
      spdlog::async_overflow_policy::overrun_oldest);
  std::mutex mutex_;
  node::PerValue<Subject, Bucket> buckets_{};
  std::atomic<std::uint64_t> omitted_ = 0;
};

Logger* logger = nullptr;  // Never destroyed, which would wait for a blocked stderr.

class LoggerSink final : public spdlog::sinks::base_sink<spdlog::details::null_mutex> {
  void sink_it_(const spdlog::details::log_msg& line) override {
    monitoring::log(Subject::broker, line.level, {line.payload.data(), line.payload.size()});
  }
  void flush_() override {}
};

}  // namespace

Result<LogFormat> parse_log_format(std::string_view text) {
  if (text == "text") return LogFormat::text;
  if (text == "json") return LogFormat::json;
  return fail(Errc::invalid, "{} is neither text nor json", quote(text));
}

void start_logging(LogFormat format, BrokerId self) {
  logger = new Logger(format, self);
  spdlog::set_default_logger(spdlog::create<LoggerSink>("tanistd"));
}

void log(Subject subject, Level level, std::string_view message,
         std::initializer_list<std::pair<const char*, std::uint64_t>> numbers) {
  // The error that ends the broker is never left out.
  if (level < Level::err && !logger->admit(subject)) return;
  Json fields = Json::object();
  for (const auto& [name, number] : numbers) fields[name] = number;
  logger->write(subject, level, message, fields);
}

void log(const node::HandedOver& event) {
  if (!logger->admit(Subject::handover)) return;
  logger->write(Subject::handover, event.handover.owner.empty() ? Level::warn : Level::info,
                describe(event), fields_of(event));
}

void log_omissions() { logger->report_omissions(omission_delay); }

bool finish_logging() {
  logger->report_omissions(Duration::zero());
  return logger->drain();
}

std::uint64_t omitted_log_lines() { return logger->omitted(); }

}  // namespace tanist::monitoring
