tanist_tests(asio
  SOURCES asio_test.cpp ../cluster/fixture.cpp
  USES tanist_cluster Boost::headers)
add_dependencies(asio_tests tanistd example_asio)
