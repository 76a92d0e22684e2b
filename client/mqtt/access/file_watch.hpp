#pragma once

#include <optional>
#include <string>
#include <vector>

#include "coordination/base/user_file.hpp"
#include "coordination/transport/background_thread.hpp"

namespace tanist::mqtt {

struct WatchedFile {
  std::string label;  // For errors.
  std::string path;
  Privacy privacy;
};

/// Makes a `Value` of some files, and again within a second of any change. It reads and parses
/// away from the loop. Borrows `loop`, which must not run once this is destroyed.
template <class Value>
class FileWatch {
 public:
  using Parse = std::function<Result<Value>(const std::vector<std::string>& texts)>;

  FileWatch(transport::Loop& loop, std::vector<WatchedFile> files, Parse parse)
      : files_(std::move(files)), parse_(std::move(parse)), timer_(loop), thread_(loop) {}

  /// Returns the first value, and calls `on_change` on the loop with each later one.
  Result<Value> open(std::function<void(Result<Value>)> on_change) {
    on_change_ = std::move(on_change);
    const Result<Texts> texts = read();
    seen_ = texts ? *texts : Texts{};
    TRY(texts);
    wait();
    return parse_(*texts);
  }

 private:
  using Texts = std::vector<std::string>;

  static constexpr Duration interval = 1s;

  Result<Texts> read() const {
    Texts texts;
    for (const WatchedFile& file : files_) {
      Result<std::string> text = within(file.label, read_user_file(file.path, file.privacy));
      TRY(text);
      texts.push_back(std::move(*text));
    }
    return texts;
  }

  std::optional<Result<Value>> read_if_changed() {
    const Result<Texts> texts = read();
    Texts seen = texts ? *texts : Texts{texts.error().message};
    if (seen == seen_) return std::nullopt;
    seen_ = std::move(seen);
    return texts ? parse_(*texts) : texts.error();
  }

  void wait() {
    timer_.after(interval, [this] {
      thread_.run([this] { return read_if_changed(); },
                  [this](std::optional<Result<Value>> change) {
                    if (change) on_change_(std::move(*change));
                    wait();
                  });
    });
  }

  const std::vector<WatchedFile> files_;
  const Parse parse_;
  std::function<void(Result<Value>)> on_change_;
  Texts seen_;  // Or why there are none. After `open`, only the thread has it.
  transport::Timer timer_;
  transport::BackgroundThread thread_;  // Last: it uses the rest.
};

}  // namespace tanist::mqtt
