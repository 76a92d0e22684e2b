// Prints the last five scores and then each new one, from a callback, until Enter is pressed.
#include <iostream>

#include <tanist/tanist.hpp>

int main(int argc, char** argv) try {
  tanist::Client client{argc > 1 ? argv[1] : "127.0.0.1:2181"};
  const auto feed =
      client.subscribe("sports", {.start = tanist::Last{5}}, [](const tanist::Message& message) {
        std::cout << message.publisher() << ": " << message.payload() << std::endl;
      });
  std::cin.get();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
