// Reads a topic from its beginning, at its own pace, until nothing comes for a second.
#include <iostream>

#include <tanist/tanist.hpp>

int main(int argc, char** argv) try {
  tanist::Client client{argc > 1 ? argv[1] : "127.0.0.1:2181"};
  auto feed = client.subscribe("sports", {.start = tanist::Oldest{}});

  while (const auto message = feed.next(std::chrono::seconds(1))) {
    std::cout << message->offset() << ' ' << message->payload() << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
