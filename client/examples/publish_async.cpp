// Publishes as fast as the cluster takes it. The library batches, and pushes back when it must.
#include <iostream>

#include <tanist/tanist.hpp>

int main(int argc, char** argv) try {
  tanist::Client client{argc > 1 ? argv[1] : "127.0.0.1:2181"};
  int committed = 0;
  auto readings = client.publisher("sensors/1");

  for (int reading = 0; reading < 100'000; ++reading) {
    readings.publish_async(std::to_string(reading), [&](const tanist::Receipt& receipt) {
      if (receipt.status == tanist::Status::committed) ++committed;
    });
  }
  readings.flush();
  std::cout << committed << " committed\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
