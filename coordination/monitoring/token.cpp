#include "coordination/monitoring/token.hpp"

#include <algorithm>

#include <boost/algorithm/string/predicate.hpp>
#include <boost/algorithm/string/trim.hpp>

#include "coordination/base/user_file.hpp"

namespace tanist::monitoring {
namespace {

constexpr std::size_t min_token_bytes = 16;
constexpr std::size_t max_token_bytes = 512;

}  // namespace

Result<Token> Token::read(std::string_view path) {
  Result<std::string> text = within(path, read_user_file(std::string(path), Privacy::owner_only));
  TRY(text);
  boost::trim(*text, std::locale::classic());
  if (text->size() < min_token_bytes || text->size() > max_token_bytes ||
      !std::ranges::all_of(*text, [](char one) { return one > ' ' && one <= '~'; })) {
    return fail(Errc::invalid,
                "{}: a token is one line of {} to {} ASCII characters without spaces, such as "
                "'openssl rand -hex 16' prints",
                path, min_token_bytes, max_token_bytes);
  }
  return Token(std::move(*text));
}

bool Token::is_in(const Request& request) const {
  constexpr std::string_view scheme = "Bearer ";
  if (!boost::istarts_with(request.authorization, scheme)) return false;
  const std::string_view given = request.authorization.substr(scheme.size());
  std::size_t difference = given.size() ^ text_.size();
  for (std::size_t at = 0; at < given.size(); ++at)
    difference |= static_cast<unsigned char>(given[at] ^ text_[at % text_.size()]);
  return difference == 0;
}

Response Token::refusal() {
  return {.status = 401,
          .body = "this needs the token of --http-token-file, as 'Authorization: Bearer TOKEN'\n",
          .headers{{"WWW-Authenticate", "Bearer"}}};
}

}  // namespace tanist::monitoring
