// A stand-in for the name service, to be preloaded. It answers for every name under .test from the
// file of that name in $TANIST_TEST_HOSTS, which holds an address, or "hang" for as long as a
// look-up is to take. Without a file there is no such host. It touches NAME.asked at each look-up.

#include <dlfcn.h>
#include <netdb.h>

#include <chrono>
#include <cstdlib>
#include <fstream>
#include <string>
#include <thread>

namespace {

std::string first_word_of(const std::string& path) {
  std::string word;
  std::ifstream(path) >> word;
  return word;
}

}  // namespace

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved.
extern "C" int getaddrinfo(const char* host, const char* service, const addrinfo* hints,
                           addrinfo** found) {
  const auto real = reinterpret_cast<decltype(&getaddrinfo)>(::dlsym(RTLD_NEXT, "getaddrinfo"));
  if (host == nullptr || !std::string_view(host).ends_with(".test"))
    return real(host, service, hints, found);

  const std::string path = std::string(::secure_getenv("TANIST_TEST_HOSTS")) + "/" + host;
  std::ofstream(path + ".asked").close();
  std::string answer = first_word_of(path);
  for (; answer == "hang"; answer = first_word_of(path))
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  return answer.empty() ? EAI_NONAME : real(answer.c_str(), service, hints, found);
}
