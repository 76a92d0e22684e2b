// libFuzzer's way in. TANIST_FUZZ_TARGET names the parser, and the first argument is its corpus.
#include <cstdint>
#include <cstdlib>
#include <fstream>

#include "tests/fuzz/targets.hpp"

namespace {
tanist::fuzz::Target target = nullptr;
}

extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  const char* name = ::secure_getenv("TANIST_FUZZ_TARGET");
  target = tanist::fuzz::targets().at(name == nullptr ? "frame" : name);
  if (*argc > 1 && name != nullptr)
    std::ofstream(std::string((*argv)[1]) + "/sample") << tanist::fuzz::sample_for(name);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  target({reinterpret_cast<const char*>(data), size});
  return 0;
}
