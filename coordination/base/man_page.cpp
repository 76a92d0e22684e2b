#include "coordination/base/man_page.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace tanist {
namespace {

/// Text that is printed as it stands, so that what is copied from a page works in a shell.
std::string roff(std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    if (letter == '.' && (escaped.empty() || escaped.back() == '\n')) escaped += "\\&";
    switch (letter) {
      case '\\':
        escaped += "\\e";
        break;
      case '-':
        escaped += "\\-";
        break;
      case '\'':
        escaped += "\\(aq";
        break;
      case '`':
        escaped += "\\(ga";
        break;
      case '^':
        escaped += "\\(ha";
        break;
      case '~':
        escaped += "\\(ti";
        break;
      default:
        escaped += letter;
    }
  }
  return escaped;
}

std::string bold(std::string_view text) { return fmt::format("\\fB{}\\fR", roff(text)); }
std::string italic(std::string_view text) { return fmt::format("\\fI{}\\fR", roff(text)); }
std::string sentence(const std::string& text) { return text.ends_with('.') ? text : text + "."; }

std::string bold_list(std::vector<std::string> names) {
  for (std::string& name : names) name = bold(name);
  return fmt::format("{}", fmt::join(names, ", "));
}

std::string term(const ArgumentSyntax& argument) {
  if (argument.value.empty()) return bold_list(argument.names);
  return (argument.names.empty() ? "" : bold_list(argument.names) + " ") + italic(argument.value) +
         (argument.is_list ? "..." : "");
}

std::string synopsis(const CommandSyntax& command) {
  std::string line = bold(fmt::format("{}", fmt::join(command.path, " ")));
  for (const ArgumentSyntax& flag : command.flags) {
    if (flag.required) line += " " + term(flag);
  }
  line += " [" + italic("OPTIONS") + "]";
  for (const ArgumentSyntax& argument : command.positionals) {
    line += argument.required ? " " + term(argument) : " [" + term(argument) + "]";
  }
  if (!command.subcommands.empty()) line += " [" + italic("SUBCOMMAND") + "]";
  return line;
}

std::string arguments_section(std::string_view title, const std::vector<ArgumentSyntax>& all) {
  std::string section = all.empty() ? "" : fmt::format(".SH {}\n", title);
  for (const ArgumentSyntax& argument : all) {
    section += fmt::format(".TP\n{}\n{}\n", term(argument), roff(sentence(argument.help)));
    if (argument.required) section += "Required.\n";
    if (!argument.variable.empty()) section += "Also set by " + bold(argument.variable) + ".\n";
    if (!argument.needs.empty()) section += "Needs " + bold_list(argument.needs) + ".\n";
    if (!argument.excludes.empty()) section += "Excludes " + bold_list(argument.excludes) + ".\n";
  }
  return section;
}

std::string subcommands_section(const CommandSyntax& command) {
  std::string section = command.subcommands.empty() ? "" : ".SH SUBCOMMANDS\n";
  for (const CommandSyntax& subcommand : command.subcommands) {
    section += fmt::format(".TP\n{}\n{}\nSee {}(1).\n", bold(subcommand.path.back()),
                           roff(sentence(subcommand.about)), bold(man_page_name(subcommand)));
  }
  return section;
}

std::string see_also_section(const CommandSyntax& command) {
  const std::string program =
      command.path.size() > 1 ? bold(command.path.front()) + "(1)\n.PP\n" : "";
  return fmt::format(
      ".SH \"SEE ALSO\"\n{}{}, under the prefix of the installation, has the exit codes and the\n"
      "ways to write a duration, a size and a time. The rest of the manual is beside it.\n",
      program, italic("share/doc/tanist/docs/cli.md"));
}

}  // namespace

std::string man_page_name(const CommandSyntax& command) {
  return fmt::format("{}", fmt::join(command.path, "-"));
}

std::string man_page(const CommandSyntax& command) {
  const std::string name = roff(man_page_name(command));
  // No date, so that every build gives the same page; and no hyphenation, which would cut flags.
  std::string page =
      fmt::format(".TH {} 1 \"\" \"Tanist {}\" \"Tanist Manual\"\n.nr HY 0\n.nh\n.ds AD l\n.ad l\n",
                  name, TANIST_VERSION);
  page += fmt::format(".SH NAME\n{} \\- {}\n", name, roff(command.about));
  page += fmt::format(".SH SYNOPSIS\n{}\n", synopsis(command));
  page += arguments_section("ARGUMENTS", command.positionals);
  page += arguments_section("OPTIONS", command.flags);
  page += subcommands_section(command);
  page += fmt::format(".SH EXAMPLE\n.EX\n{}\n.EE\n", roff(command.example));
  return page + see_also_section(command);
}

}  // namespace tanist
