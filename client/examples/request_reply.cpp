// A hub, and a sender that waits for its answers. Neither knows where the other is.
#include <iostream>

#include <tanist/tanist.hpp>

int main(int argc, char** argv) try {
  tanist::Client client{argc > 1 ? argv[1] : "127.0.0.1:2181"};
  const auto hub = client.replier("hub", {}, [](const tanist::Message& request) {
    return std::to_string(request.payload().size()) + " bytes from " +
           std::string(request.header("camera").value_or("nowhere"));
  });

  const tanist::Message reply = client.request("hub", "a frame", {.headers = {{"camera", "door"}}});
  std::cout << reply.payload() << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
