#include "tests/bench/peers/servers.hpp"

#include "coordination/base/text.hpp"

namespace tanist::bench {
namespace {

std::string installed(const std::string& program) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing changes the environment.
  const char* path = std::getenv("PATH");
  // Debian keeps nats-server where only root's PATH looks.
  for (const std::string& folder : split(fmt::format("{}:/usr/sbin", path ? path : ""), ':')) {
    const deploy::fs::path file = deploy::fs::path(folder) / program;
    if (::access(file.c_str(), X_OK) == 0) return file;
  }
  throw std::runtime_error(fmt::format("{} is not installed; run deploy/setup peers", program));
}

}  // namespace

void Servers::start(const std::string& program, std::vector<std::string> flags,
                    std::string_view configuration, std::string_view ready) {
  const deploy::fs::path folder = next_folder();
  deploy::fs::create_directory(folder);
  must(deploy::write_file(folder / "configuration", configuration));
  flags.insert(flags.begin(), program.starts_with('/') ? program : installed(program));
  flags.push_back(folder / "configuration");

  deploy::Child& child = children_.emplace_back(std::move(flags), folder);
  await(program, [&] {
    const bool has_ended = !child.process().is_running();
    const std::string said = child.output() + child.errors();
    if (has_ended) throw std::runtime_error(fmt::format("{} has ended: {}", program, said));
    return said.find(ready) != std::string::npos;
  });
}

std::string Servers::logged_version(std::string_view label) const {
  const std::string said = children_.front().output() + children_.front().errors();
  const std::size_t from = said.find_first_of("0123456789", said.find(label));
  if (from == std::string::npos) throw std::runtime_error("the server has printed no version");
  return said.substr(from, said.find_first_not_of("0123456789.", from) - from);
}

}  // namespace tanist::bench
