tanist_layer(sim
  SOURCES sim/checker.cpp sim/fake_disk.cpp sim/random_run.cpp sim/sim_broker.cpp
          sim/sim_client.cpp sim/sim_cluster.cpp
  USES tanist_node tanist_client_core)

add_executable(tanist-sim sim/main.cpp)
target_link_libraries(tanist-sim PRIVATE tanist_sim tanist_command_line)

find_package(GTest REQUIRED)
include(GoogleTest)

function(tanist_tests name)
  cmake_parse_arguments(PARSE_ARGV 1 tests "" "" "SOURCES;USES")
  add_executable(${name}_tests ${tests_SOURCES})
  target_link_libraries(${name}_tests PRIVATE ${tests_USES} GTest::gmock_main)
  target_compile_options(${name}_tests PRIVATE -O0)  # A test's own code needs no speed.
  gtest_discover_tests(${name}_tests NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
                       PROPERTIES LABELS ${name} TIMEOUT 300)
endfunction()

tanist_tests(unit
  SOURCES unit/base_test.cpp unit/client_core_test.cpp unit/storage_test.cpp unit/topics_test.cpp
          unit/transport_test.cpp unit/wire_test.cpp
  USES tanist_cli tanist_cluster tanist_server tanist_sim)

tanist_tests(sim
  SOURCES sim/scenario_test.cpp
  USES tanist_sim)

tanist_tests(cluster
  SOURCES cluster/api_test.cpp cluster/bad_input_test.cpp cluster/cli_test.cpp
          cluster/defining_test.cpp cluster/failover_test.cpp cluster/fixture.cpp
          cluster/znode_test.cpp
  USES tanist_cluster tanist_transport tanist_zookeeper)
add_dependencies(cluster_tests tanist-cluster example_publish example_publish_async example_pull
                 example_subscribe)
