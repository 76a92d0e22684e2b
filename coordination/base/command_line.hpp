#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "coordination/base/result.hpp"
#include "coordination/base/text.hpp"
#include "coordination/base/time.hpp"

namespace CLI {
class App;
class Option;
}  // namespace CLI

namespace tanist {

enum class Exit { done = 0, failed = 1, usage = 2, standby = 3, unreachable = 4 };

Exit exit_for(const Error& error);

/// Prints the error as one line on stderr, and gives its exit code.
Exit report(const Error& error);

/// Prints one line on stderr, after the program's name.
void notice(std::string_view text);

/// One declared flag or positional argument.
class Flag {
 public:
  explicit Flag(CLI::Option* option) : option_(option) {}
  Flag required() const;
  Flag repeatable() const;
  Flag needs(Flag other) const;
  Flag excludes(Flag other) const;
  Flag from_environment(const std::string& variable) const;

 private:
  CLI::Option* option_;
};

/// The flags of a program or subcommand. A thin face on CLI11, which gives the three programs the
/// same units, errors and exit codes, and is compiled once. Targets must outlive `Program::run`.
class Command {
 public:
  using Parser = std::function<Result<>(const std::string&)>;

  /// A flag, for setting it from elsewhere. A toggle has no `kind`, and takes "true" or "false".
  struct Setting {
    std::string kind;
    Parser parse;
  };
  using Settings = std::map<std::string, Setting>;

  /// Those declared so far, by their long names without the dashes.
  const Settings& settings() const;

  Command subcommand(const std::string& name, const std::string& about, const std::string& example);

  /// `name` is `--flag`, `-f,--flag`, or a bare word for a positional argument.
  Flag value(const std::string& name, const std::string& kind, const std::string& help,
             Parser parse);
  Flag text(const std::string& name, const std::string& kind, const std::string& help,
            std::string& target);
  /// Unlike the other, this takes an empty value too.
  Flag text(const std::string& name, const std::string& kind, const std::string& help,
            std::optional<std::string>& target);
  Flag list(const std::string& name, const std::string& help, std::vector<std::string>& target);
  Flag toggle(const std::string& name, const std::string& help, bool& target);
  Flag duration(const std::string& name, const std::string& help, Duration& target, Duration low,
                Duration high);
  Flag size(const std::string& name, const std::string& help, std::size_t& target, std::size_t low,
            std::size_t high);

  /// `Target` is an integer, or an optional one.
  template <class Target>
  Flag number(const std::string& name, const std::string& help, Target& target, std::int64_t low,
              std::int64_t high) {
    using Number = std::remove_reference_t<decltype(*std::optional(target))>;
    return integer(name, help, low, high,
                   [&target](std::int64_t value) { target = static_cast<Number>(value); });
  }

  /// One of a few words.
  template <class Target>
  Flag choice(const std::string& name, const std::string& help, Target& target,
              std::vector<std::pair<std::string, Target>> choices) {
    std::string words;
    for (const auto& [word, meaning] : choices) words += (words.empty() ? "" : "|") + word;
    return value(
        name, words, help,
        [&target, words, choices = std::move(choices)](const std::string& text) -> Result<> {
          const auto chosen =
              std::ranges::find(choices, text, &std::pair<std::string, Target>::first);
          if (chosen == choices.end())
            return fail(Errc::invalid, "{} is not one of {}", quote(text), words);
          target = chosen->second;
          return {};
        });
  }

  /// What to do if this is the command that the user chose.
  void on_run(std::function<Exit()> action);

 private:
  friend class Program;
  struct Parse;

  Command();
  Command(std::shared_ptr<Parse> parse, CLI::App* app) : parse_(std::move(parse)), app_(app) {}
  Exit parse_and_run(int argc, char** argv);
  void remember(const CLI::Option& option, Setting setting);
  Flag integer(const std::string& name, const std::string& help, std::int64_t low,
               std::int64_t high, const std::function<void(std::int64_t)>& store);

  std::shared_ptr<Parse> parse_;
  CLI::App* app_;
};

/// A parser for `Command::value` that stores what `parse` reads.
template <class Target, class T>
Command::Parser into(Target& target, Result<T> (*parse)(std::string_view)) {
  return [&target, parse](const std::string& text) -> Result<> {
    Result<T> value = parse(text);
    TRY(value);
    target = std::move(*value);
    return {};
  };
}

class Program : public Command {
 public:
  Program(const std::string& name, const std::string& about, const std::string& example);

  /// Returns the process's exit code.
  int run(int argc, char** argv) { return static_cast<int>(parse_and_run(argc, argv)); }
};

}  // namespace tanist
