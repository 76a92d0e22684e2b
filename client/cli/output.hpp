#pragma once

#include <condition_variable>
#include <mutex>
#include <string>

#include "coordination/base/result.hpp"
#include "coordination/base/stop_signal.hpp"

namespace tanist::cli {

/// Standard output. A thread writes whatever has gathered, so a lone line leaves at once and a
/// flood leaves in large writes. Any thread may call it. Borrows `stop`, and raises it on failure.
class Output {
 public:
  explicit Output(StopSignal& stop) : stop_(stop), thread_([this] { run(); }) {}
  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;
  ~Output() { std::ignore = finish(); }

  /// Waits while 1 MiB is unwritten.
  void line(std::string_view text, std::string_view ending = "\n");

  /// Waits until all so far is written, and says whether it was.
  bool drain();

  /// Writes the rest. A reader that has gone is no error.
  Result<> finish();

 private:
  void run();
  bool write(std::string_view bytes);

  StopSignal& stop_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::string buffer_;
  bool is_writing_ = false;
  bool is_writable_ = true;
  bool finishing_ = false;
  Result<> outcome_;
  std::thread thread_;
};

}  // namespace tanist::cli
