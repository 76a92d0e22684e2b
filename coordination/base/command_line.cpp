#include "coordination/base/command_line.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <csignal>
#include <filesystem>

#include <CLI/CLI.hpp>

#include "coordination/base/manuals.hpp"
#include "coordination/base/text.hpp"
#include "coordination/base/units.hpp"

namespace tanist {
namespace {

/// CLI11 takes the argument "++" for the end of a subcommand, so it never sees one. No real
/// argument can hold a zero byte.
const std::string disguised_pluses("++\0", 3);

std::string undisguised(const std::string& argument) {
  return argument == disguised_pluses ? "++" : argument;
}

/// Otherwise the first files that we open would take their places.
void fill_closed_standard_streams() {
  for (int stream = 0; stream <= STDERR_FILENO; ++stream) {
    if (::fcntl(stream, F_GETFD) < 0) ::open("/dev/null", O_RDWR);
  }
}

struct HelpFormatter : CLI::Formatter {
  std::string make_option_usage(const CLI::Option* option) const override {
    const std::string name = option->get_name(true) + (option->get_expected_max() > 1 ? "..." : "");
    return option->get_required() ? name : "[" + name + "]";
  }
};

const std::string example_heading = "Example:\n  ";

std::string footer(const std::string& example) { return example_heading + example; }

/// Sorted, since CLI11 has them in the order of their addresses.
std::vector<std::string> names_of(const std::set<CLI::Option*>& options) {
  std::vector<std::string> names;
  names.reserve(options.size());
  for (const CLI::Option* option : options) names.push_back(option->get_name());
  std::ranges::sort(names);
  return names;
}

ArgumentSyntax syntax_of(const CLI::Option& option) {
  ArgumentSyntax syntax{.help = option.get_description(),
                        .required = option.get_required(),
                        .is_list = option.get_expected_max() > 1,
                        .variable = option.get_envname(),
                        .needs = names_of(option.get_needs()),
                        .excludes = names_of(option.get_excludes())};
  for (const std::string& name : option.get_snames()) syntax.names.push_back("-" + name);
  for (const std::string& name : option.get_lnames()) syntax.names.push_back("--" + name);
  if (option.get_items_expected_max() > 0) {
    syntax.value = option.get_positional() ? option.get_name() : option.get_type_name();
  }
  return syntax;
}

CommandSyntax syntax_of(const CLI::App& app, std::vector<std::string> parents) {
  CommandSyntax syntax{.path = std::move(parents),
                       .about = app.get_description(),
                       .example = app.get_footer().substr(example_heading.size())};
  syntax.path.push_back(app.get_name());
  for (const CLI::Option* option : app.get_options()) {
    if (option->get_group().empty()) continue;  // Hidden.
    (option->get_positional() ? syntax.positionals : syntax.flags).push_back(syntax_of(*option));
  }
  for (const CLI::App* subcommand : app.get_subcommands(nullptr)) {
    syntax.subcommands.push_back(syntax_of(*subcommand, syntax.path));
  }
  return syntax;
}

std::string with_default(const std::string& help, const std::string& value) {
  return value.empty() || value == "0" ? help : fmt::format("{} (default {})", help, value);
}

template <class T>
Command::Parser ranged(T& target, T low, T high, Result<T> (*parse)(std::string_view),
                       std::string (*format)(T)) {
  return [=, &target](const std::string& text) -> Result<> {
    const Result<T> value = parse(text);
    TRY(value);
    if (*value < low || *value > high) {
      return fail(Errc::invalid, "{} is not from {} to {}", text, format(low), format(high));
    }
    target = *value;
    return {};
  };
}

}  // namespace

void notice(std::string_view text) {
  const std::string line = fmt::format("{}: {}\n", program_invocation_short_name, printable(text));
  std::fputs(line.c_str(), stderr);
}

Exit exit_for(const Error& error) {
  if (error.code == Errc::invalid) return Exit::usage;
  return error.code == Errc::unreachable ? Exit::unreachable : Exit::failed;
}

Exit report(const Error& error) {
  notice(error.message);
  return exit_for(error);
}

Flag Flag::required() const { return Flag(option_->required()); }
Flag Flag::repeatable() const { return Flag(option_->trigger_on_parse()); }
Flag Flag::needs(Flag other) const { return Flag(option_->needs(other.option_)); }
Flag Flag::excludes(Flag other) const { return Flag(option_->excludes(other.option_)); }
Flag Flag::from_environment(const std::string& variable) const {
  return Flag(option_->envname(variable));
}

struct Command::Parse {
  CLI::App root;
  std::function<Exit()> chosen;
  std::map<const CLI::App*, Settings> settings;
};

Command::Command() : parse_(std::make_shared<Parse>()), app_(&parse_->root) {}

Program::Program(const std::string& name, const std::string& about, const std::string& example) {
  app_->name(name)->description(about)->footer(footer(example));
  app_->require_subcommand(0, 1)->formatter(std::make_shared<HelpFormatter>());
  app_->set_version_flag("--version", name + " " TANIST_VERSION);

  // The build runs this, so the man pages and completions cannot differ from --help.
  const auto choose = [parse = parse_.get()](const std::string& share) {
    parse->chosen = [parse, share] {
      const Result<> written = write_manuals(syntax_of(parse->root, {}), share);
      return written ? Exit::done : report(written.error());
    };
  };
  app_->add_option_function<std::string>("--write-manuals", choose)->group("");
}

Command Command::subcommand(const std::string& name, const std::string& about,
                            const std::string& example) {
  return {parse_, app_->add_subcommand(name, about)->footer(footer(example))};
}

Flag Command::value(const std::string& name, const std::string& kind, const std::string& help,
                    Parser parse) {
  const auto store = [name, parse](const std::string& text) {
    if (const Result<> parsed = parse(undisguised(text)); !parsed) {
      throw CLI::ValidationError(split(name, ',').back(), parsed.error().message);
    }
  };
  CLI::Option* option = app_->add_option_function<std::string>(name, store, help)->type_name(kind);
  remember(*option, {kind, std::move(parse)});
  return Flag(option);
}

void Command::remember(const CLI::Option& option, Setting setting) {
  if (!option.get_lnames().empty())
    parse_->settings[app_][option.get_lnames().front()] = std::move(setting);
}

const Command::Settings& Command::settings() const { return parse_->settings[app_]; }

Flag Command::text(const std::string& name, const std::string& kind, const std::string& help,
                   std::string& target) {
  return value(name, kind, with_default(help, target), [&target](const std::string& text) {
    if (text.empty()) return Result<>(fail(Errc::invalid, "the value is empty"));
    target = text;
    return Result<>();
  });
}

Flag Command::text(const std::string& name, const std::string& kind, const std::string& help,
                   std::optional<std::string>& target) {
  return value(name, kind, help, [&target](const std::string& text) {
    target = text;
    return Result<>();
  });
}

Flag Command::list(const std::string& name, const std::string& help,
                   std::vector<std::string>& target) {
  // Not `allow_extra_args`, with which CLI11 would read "[a,b]" as two values.
  CLI::Option* option =
      app_->add_option(name, target, help)->transform(undisguised)->allow_extra_args(false);
  constexpr int most = 1 << 20;
  return Flag(option->expected(most, most)
                  ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
                  ->option_text("..."));
}

Flag Command::toggle(const std::string& name, const std::string& help, bool& target) {
  CLI::Option* option = app_->add_flag(name, target, help);
  remember(*option, {"", [&target](const std::string& text) {
                       target = text == "true";
                       return Result<>();
                     }});
  return Flag(option);
}

Flag Command::duration(const std::string& name, const std::string& help, Duration& target,
                       Duration low, Duration high) {
  return value(name, "DURATION", with_default(help, format_duration(target)),
               ranged(target, low, high, parse_duration, format_duration));
}

Flag Command::size(const std::string& name, const std::string& help, std::size_t& target,
                   std::size_t low, std::size_t high) {
  return value(name, "SIZE", with_default(help, format_size(target)),
               ranged(target, low, high, parse_size, format_size));
}

Flag Command::integer(const std::string& name, const std::string& help, std::int64_t low,
                      std::int64_t high, const std::function<void(std::int64_t)>& store) {
  return value(name, "N", help, [=](std::string_view text) -> Result<> {
    std::int64_t number = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
    if (error != std::errc{} || end != text.end() || number < low || number > high) {
      return fail(Errc::invalid, "{} is not a whole number from {} {}", quote(text), low,
                  high == INT64_MAX ? "up" : fmt::format("to {}", high));
    }
    store(number);
    return {};
  });
}

void Command::on_run(std::function<Exit()> action) {
  app_->callback([parse = parse_.get(), action = std::move(action)] {
    if (!parse->chosen) parse->chosen = action;  // A subcommand is called back before its parent.
  });
}

Exit Command::parse_and_run(int argc, char** argv) {
  std::signal(SIGPIPE, SIG_IGN);  // A closed pipe is an error value, not the end of the process.
  fill_closed_standard_streams();
  std::vector<std::string> reversed;
  for (int at = argc - 1; at > 0; --at) {
    reversed.push_back(std::string_view(argv[at]) == "++" ? disguised_pluses : argv[at]);
  }
  try {
    app_->parse(reversed);
  } catch (const CLI::Success& help) {
    return static_cast<Exit>(app_->exit(help));
  } catch (const CLI::ParseError& error) {
    // A mistyped flag often leaves a required one missing; the typing is the cause.
    std::vector<std::string> unknown = app_->remaining(true);
    std::erase(unknown, "--");
    if (unknown.empty()) return report(fail(Errc::invalid, "{} (see --help)", error.what()));
    const bool too_early = app_->remaining_size() > 0 && !app_->get_subcommands().empty();
    return report(fail(Errc::invalid, "unknown argument {}{} (see --help)",
                       quote(undisguised(unknown[0])),
                       too_early ? "; flags go after the subcommand" : ""));
  }
  if (!parse_->chosen) return report(fail(Errc::invalid, "name a subcommand (see --help)"));
  try {
    return parse_->chosen();
  } catch (const std::filesystem::filesystem_error& error) {
    return report(fail(Errc::io, "{}: {}", error.path1().string(), error.code().message()));
  } catch (const std::exception& error) {
    return report({Errc::io, error.what()});
  }
}

}  // namespace tanist
