#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tanist::mqtt {

/// One client's bytes, whatever carries them. Loop thread only. No call here calls the handler.
class Stream {
 public:
  class Handler {
   public:
    virtual ~Handler() = default;
    virtual void on_bytes(std::string_view bytes) = 0;

    /// All has left that an earlier `write` could not send at once.
    virtual void on_drained() = 0;

    /// The peer has gone, and all that it sent has been passed on. It is the last call.
    virtual void on_closed() = 0;
  };

  /// Whoever drops a stream closes it. What is unsent still has a second or two to leave, and the
  /// handler is never called again. The handler may do so from inside one of its calls.
  virtual ~Stream() = default;

  /// Begins to read. `handler` must outlive the stream.
  virtual void start(Handler& handler) = 0;

  /// Never waits, and copies what it cannot send at once. The caller bounds `unsent_bytes`.
  virtual void write(std::string_view bytes) = 0;
  virtual std::size_t unsent_bytes() const = 0;

  /// A read that is already under way may still be passed on.
  virtual void set_paused(bool is_paused) = 0;

  /// `HOST:PORT`, for the log.
  virtual std::string peer() const = 0;

  /// The common name of the client's certificate, if it has shown one that is trusted.
  virtual std::optional<std::string> certified_name() const = 0;
};

}  // namespace tanist::mqtt
