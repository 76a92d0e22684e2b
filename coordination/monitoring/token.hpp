#pragma once

#include "coordination/monitoring/http_server.hpp"

namespace tanist::monitoring {

/// A secret that requests must bring, as `Authorization: Bearer TOKEN`.
class Token {
 public:
  /// From a file of one line, which not everybody may read.
  static Result<Token> read(std::string_view path);

  /// How long it takes says nothing of how near a guess was.
  bool is_in(const Request& request) const;

  /// For a request without it.
  static Response refusal();

 private:
  explicit Token(std::string text) : text_(std::move(text)) {}

  std::string text_;
};

}  // namespace tanist::monitoring
