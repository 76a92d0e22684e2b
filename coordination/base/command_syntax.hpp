#pragma once

#include <string>
#include <vector>

namespace tanist {

/// A flag, or a positional argument.
struct ArgumentSyntax {
  std::vector<std::string> names;  // As {"-z", "--zookeeper"}. A positional one has none.
  std::string value;               // As FILE or text|json. A toggle has none.
  std::string help;
  bool required = false;
  bool is_list = false;
  std::string variable;  // Of the environment.
  std::vector<std::string> needs;
  std::vector<std::string> excludes;
};

/// What --help says of a program or subcommand, as plain values.
struct CommandSyntax {
  std::vector<std::string> path;  // As {"tanist", "topic", "set"}.
  std::string about;
  std::string example;
  std::vector<ArgumentSyntax> positionals;
  std::vector<ArgumentSyntax> flags;
  std::vector<CommandSyntax> subcommands;

  /// This command and all below it, parents first.
  std::vector<const CommandSyntax*> tree() const {
    std::vector<const CommandSyntax*> all{this};
    for (std::size_t at = 0; at < all.size(); ++at) {
      for (const CommandSyntax& subcommand : all[at]->subcommands) all.push_back(&subcommand);
    }
    return all;
  }
};

}  // namespace tanist
