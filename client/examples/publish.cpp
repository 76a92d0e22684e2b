// Publishes three scores, and waits for the outcome of each.
#include <iostream>

#include <tanist/tanist.hpp>

int main(int argc, char** argv) try {
  tanist::Client client{argc > 1 ? argv[1] : "127.0.0.1:2181"};
  auto scores = client.publisher("sports", {.name = "primary", .strength = 10});

  for (const char* team : {"Lakers", "Spurs", "Warriors"}) {
    const tanist::Receipt receipt = scores.publish(team);
    std::cout << team << ": " << to_string(receipt.status) << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
