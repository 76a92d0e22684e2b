#include "coordination/base/completions.hpp"

#include <algorithm>
#include <cctype>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "coordination/base/text.hpp"

namespace tanist {
namespace {

bool takes_file(const ArgumentSyntax& argument) {
  return argument.value == "FILE" || argument.value == "F";
}

bool takes_folder(const ArgumentSyntax& argument) {
  return argument.value == "DIR" || argument.value == "BACKUP";
}

/// Of oldest|key|OFFSET, the words that are typed as they stand: "oldest key".
std::string choices(const ArgumentSyntax& argument) {
  std::vector<std::string> words = split(argument.value, '|');
  std::erase_if(words, [](const std::string& word) {
    return word.empty() || std::islower(static_cast<unsigned char>(word.front())) == 0;
  });
  return fmt::format("{}", fmt::join(words, " "));
}

std::string typed(const CommandSyntax& command) {
  return fmt::format("{}", fmt::join(command.path, " "));
}

std::string function_of(const CommandSyntax& command) {
  return fmt::format("_{}", fmt::join(command.path, "__"));
}

std::string backslashed(std::string_view text, std::string_view special) {
  std::string escaped;
  for (const char letter : text) {
    if (special.find(letter) != std::string_view::npos) escaped += '\\';
    escaped += letter;
  }
  return escaped;
}

// Its cases are the command so far, followed by the flag whose value is being typed, if any.
constexpr std::string_view bash_script = R"(# shellcheck shell=bash
{function}() {{
  local command={program} flag='' words='' flags='' word
  for word in "${{COMP_WORDS[@]:1:COMP_CWORD-1}}"; do
    if [[ $flag ]]; then
      [[ $word == = ]] || flag=''  # Bash cuts --flag=value into three words.
      continue
    fi
    case "$command $word" in
      *' --') compopt -o default; return ;;
{steps}    esac
  done
  case $command$flag in
{offers}  esac
  if [[ $2 == -* ]]; then words=$flags; fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$2")
}}
complete -F {function} {program}
)";

std::string bash_offer(const ArgumentSyntax& argument) {
  if (takes_file(argument)) return "compopt -o default";
  if (takes_folder(argument)) return "compopt -o dirnames";
  return choices(argument).empty() ? "" : fmt::format("words='{}'", choices(argument));
}

std::string bash_offer(const CommandSyntax& command) {
  std::vector<std::string> words;
  std::vector<std::string> flags;
  for (const CommandSyntax& subcommand : command.subcommands) {
    words.push_back(subcommand.path.back());
  }
  for (const ArgumentSyntax& flag : command.flags) flags.push_back(flag.names.back());
  return fmt::format(
      "words='{}' flags='{}'{}", fmt::join(words, " "), fmt::join(flags, " "),
      std::ranges::any_of(command.positionals, takes_folder) ? "; compopt -o dirnames" : "");
}

std::string zsh_quoted(std::string_view text) {
  return fmt::format("'{}'", fmt::join(split(text, '\''), "'\\''"));
}

std::string zsh_offer(const ArgumentSyntax& argument) {
  // Unguarded, the hint for a positional argument would keep a flag from being completed.
  std::string action = argument.names.empty() ? "_guard \"^-*\" " + argument.value : " ";
  if (!choices(argument).empty()) action = "(" + choices(argument) + ")";
  if (takes_file(argument)) action = "_files";
  if (takes_folder(argument)) action = "_files -/";
  return fmt::format(":{}:{}", backslashed(argument.value, ":"), action);
}

/// What `_arguments` takes. Every flag stays on offer, since some may be repeated.
std::vector<std::string> zsh_specifications(const CommandSyntax& command) {
  std::vector<std::string> all;
  for (const ArgumentSyntax& flag : command.flags) {
    for (const std::string& name : flag.names) {
      const bool has_value = !flag.value.empty();
      const char* joint = name.starts_with("--") ? "=" : "+";
      all.push_back(fmt::format("*{}{}[{}]{}", name, has_value ? joint : "",
                                backslashed(flag.help, "\\[]"), has_value ? zsh_offer(flag) : ""));
    }
  }
  for (const ArgumentSyntax& argument : command.positionals) {
    all.push_back((argument.is_list ? "*" : "") + zsh_offer(argument));
  }
  if (!command.subcommands.empty()) all.insert(all.end(), {": :->name", "*:: :->rest"});
  std::ranges::transform(all, all.begin(), zsh_quoted);
  return all;
}

constexpr std::string_view zsh_subcommands = R"(  local -a subcommands=(
    {subcommands}
  )
  case $state in
    name) _describe subcommand subcommands && result=0 ;;
    rest) _call_function result {function}__$words[1] ;;
  esac
)";

std::string zsh_function(const CommandSyntax& command) {
  std::string body = fmt::format("  _arguments -S -C \\\n    {} && result=0\n",
                                 fmt::join(zsh_specifications(command), " \\\n    "));
  std::vector<std::string> subcommands;
  for (const CommandSyntax& subcommand : command.subcommands) {
    subcommands.push_back(zsh_quoted(subcommand.path.back() + ":" + subcommand.about));
  }
  if (!subcommands.empty()) {
    body += fmt::format(zsh_subcommands, fmt::arg("subcommands", fmt::join(subcommands, "\n    ")),
                        fmt::arg("function", function_of(command)));
  }
  return fmt::format(
      "{}() {{\n  local curcontext=$curcontext state state_descr line result=1\n"
      "  local -A opt_args\n{}  return result\n}}\n",
      function_of(command), body);
}

// Whether the command so far is the one given.
constexpr std::string_view fish_condition = R"(function _{function}_is
    set -l command {program}
    for word in (commandline -opc)[2..-1]
        if contains -- "$command $word" '{commands}'
            set command "$command $word"
        end
    end
    test "$command" = "$argv"
end
complete -c {program} -f
)";

std::string fish_description(std::string_view text) {
  return fmt::format(" -d '{}'\n", backslashed(text, "\\'"));
}

std::string fish_offer(const ArgumentSyntax& argument) {
  if (takes_file(argument)) return " -F";
  if (takes_folder(argument)) return " -f -a '(__fish_complete_directories)'";
  return choices(argument).empty() ? " -f" : fmt::format(" -f -a '{}'", choices(argument));
}

std::string fish_rules(const CommandSyntax& program, const CommandSyntax& command) {
  const std::string rule = fmt::format("complete -c {} -n '_{}_is {}'", typed(program),
                                       function_of(program), typed(command));
  std::string rules;
  for (const CommandSyntax& subcommand : command.subcommands) {
    rules += rule + " -a " + subcommand.path.back() + fish_description(subcommand.about);
  }
  for (const ArgumentSyntax& argument : command.positionals) {
    if (takes_folder(argument)) rules += rule + fish_offer(argument) + "\n";
  }
  for (const ArgumentSyntax& flag : command.flags) {
    rules += rule;
    for (const std::string& name : flag.names) {
      rules += name.starts_with("--") ? " -l " + name.substr(2) : " -s " + name.substr(1);
    }
    rules += (flag.value.empty() ? "" : " -r" + fish_offer(flag)) + fish_description(flag.help);
  }
  return rules;
}

}  // namespace

std::string bash_completion(const CommandSyntax& program) {
  std::string steps;
  std::string offers;
  for (const CommandSyntax* command : program.tree()) {
    const std::string path = typed(*command);
    if (command != &program) steps += fmt::format("      '{}') command+=\" $word\" ;;\n", path);
    offers += fmt::format("    '{}') {} ;;\n", path, bash_offer(*command));
    for (const ArgumentSyntax& flag : command->flags) {
      if (flag.value.empty()) continue;
      const std::string names =
          fmt::format("'{} {}'", path, fmt::join(flag.names, "' | '" + path + " "));
      steps += fmt::format("      {}) flag=\" $word\" ;;\n", names);
      if (!bash_offer(flag).empty())
        offers += fmt::format("    {}) {} ;;\n", names, bash_offer(flag));
    }
  }
  return fmt::format(bash_script, fmt::arg("function", function_of(program)),
                     fmt::arg("program", typed(program)), fmt::arg("steps", steps),
                     fmt::arg("offers", offers));
}

std::string zsh_completion(const CommandSyntax& program) {
  std::string script = fmt::format("#compdef {}\n", typed(program));
  for (const CommandSyntax* command : program.tree()) script += "\n" + zsh_function(*command);
  return script + fmt::format("\n{} \"$@\"\n", function_of(program));
}

std::string fish_completion(const CommandSyntax& program) {
  std::vector<std::string> commands;
  std::string rules;
  for (const CommandSyntax* command : program.tree()) {
    commands.push_back(typed(*command));
    rules += fish_rules(program, *command);
  }
  return fmt::format(fish_condition, fmt::arg("function", function_of(program)),
                     fmt::arg("program", typed(program)),
                     fmt::arg("commands", fmt::join(commands, "' '"))) +
         rules;
}

}  // namespace tanist
