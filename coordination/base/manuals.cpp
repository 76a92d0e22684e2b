#include "coordination/base/manuals.hpp"

#include <cerrno>
#include <fstream>
#include <map>

#include "coordination/base/completions.hpp"
#include "coordination/base/man_page.hpp"
#include "coordination/base/text.hpp"

namespace tanist {

Result<> write_manuals(const CommandSyntax& program, const std::filesystem::path& share) {
  const std::string& name = program.path.front();
  std::map<std::string, std::string> files{
      {"bash-completion/completions/" + name, bash_completion(program)},
      {"fish/vendor_completions.d/" + name + ".fish", fish_completion(program)},
      {"zsh/site-functions/_" + name, zsh_completion(program)}};
  for (const CommandSyntax* command : program.tree()) {
    files["man/man1/" + man_page_name(*command) + ".1"] = man_page(*command);
  }
  for (const auto& [file, text] : files) {
    const std::filesystem::path path = share / file;
    std::filesystem::create_directories(path.parent_path());
    if (!(std::ofstream(path) << text << std::flush)) {
      return fail(Errc::io, "{}: {}", path.string(), system_message(errno));
    }
  }
  return {};
}

}  // namespace tanist
