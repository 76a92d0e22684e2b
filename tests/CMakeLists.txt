tanist_layer(sim
  SOURCES sim/checker.cpp sim/fake_disk.cpp sim/faults.cpp sim/operator.cpp
          sim/gateway_load.cpp
          sim/history_load.cpp sim/job_checker.cpp sim/sim_worker.cpp sim/work_load.cpp
          sim/live_load.cpp sim/pattern_load.cpp sim/random_run.cpp sim/relay_checker.cpp
          sim/rogue_client.cpp sim/sim_broker.cpp sim/sim_client.cpp sim/sim_cluster.cpp
  USES tanist_node tanist_client_core)

add_executable(tanist-sim sim/main.cpp)
target_link_libraries(tanist-sim PRIVATE tanist_sim tanist_command_line)

add_executable(tanist-chaos chaos/administrator.cpp chaos/durable_group.cpp chaos/feeds.cpp
                            chaos/main.cpp chaos/mqtt_gateways.cpp chaos/mqtt_traffic.cpp
                            chaos/wildcard_order.cpp chaos/work_group.cpp
                            bench/mqtt_client/batching_client.cpp bench/mqtt_client/packets.cpp)
target_link_libraries(tanist-chaos PRIVATE tanist_cluster)
add_dependencies(tanist-chaos tanist tanistd)
add_test(NAME Chaos.AShortRunKeepsEveryPromise COMMAND tanist-chaos --for 40s)
add_test(NAME Chaos.SoDoesOneWithKeys COMMAND tanist-chaos --for 30s --seed 2 --secure)
# The feeds have a fixed rate. Under a sanitizer, their readers keep up only if they run alone.
set_tests_properties(Chaos.AShortRunKeepsEveryPromise Chaos.SoDoesOneWithKeys
  PROPERTIES LABELS chaos TIMEOUT 600 RUN_SERIAL ON)

add_executable(tanist-scale bench/scale.cpp)
target_link_libraries(tanist-scale PRIVATE tanist_cluster)
add_dependencies(tanist-scale tanist tanistd)

add_executable(tanist-crowd bench/crowd.cpp)
target_link_libraries(tanist-crowd PRIVATE tanist_cluster)
add_dependencies(tanist-crowd tanistd)

add_executable(tanist-many-topics bench/many_topics.cpp)
target_link_libraries(tanist-many-topics PRIVATE tanist_cluster)
add_dependencies(tanist-many-topics tanistd)

add_executable(tanist-history bench/history.cpp)
target_link_libraries(tanist-history PRIVATE tanist_cluster)
add_dependencies(tanist-history tanistd)

add_executable(tanist-soak bench/soak.cpp)
target_link_libraries(tanist-soak PRIVATE tanist_cluster)
add_dependencies(tanist-soak tanistd)

add_executable(tanist-multiplex bench/multiplex.cpp)
target_link_libraries(tanist-multiplex PRIVATE tanist_cluster)
add_dependencies(tanist-multiplex tanistd)

# Always compiled, so that it cannot rot; linked only with libFuzzer.
tanist_layer(fuzz
  SOURCES fuzz/main.cpp fuzz/targets.cpp
  USES tanist_mqtt_sim tanist_sim)
if(TANIST_FUZZ)
  add_executable(tanist-fuzz $<TARGET_OBJECTS:tanist_fuzz>)
  target_link_libraries(tanist-fuzz PRIVATE tanist_mqtt_sim tanist_sim -fsanitize=fuzzer)
endif()

find_package(GTest REQUIRED)
find_library(RAPIDCHECK_LIBRARY rapidcheck REQUIRED)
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
  SOURCES unit/base_test.cpp unit/client_core_test.cpp unit/property_test.cpp
          unit/ring_test.cpp unit/storage_test.cpp unit/tally_test.cpp unit/topics_test.cpp
          unit/transport_test.cpp unit/user_file_test.cpp unit/monitoring_test.cpp unit/wire_test.cpp
          unit/producers_test.cpp
          unit/archive_test.cpp unit/clock_step_test.cpp unit/rewind_test.cpp
          unit/history_index_test.cpp unit/history_limits_test.cpp unit/receipt_queue_test.cpp
  USES tanist_cli tanist_cluster tanist_server tanist_sim ${RAPIDCHECK_LIBRARY})
set_source_files_properties(unit/history_index_test.cpp
  PROPERTIES COMPILE_DEFINITIONS TANIST_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")

tanist_tests(golden
  SOURCES unit/golden_checkpoint_test.cpp unit/golden_command_test.cpp unit/golden_disk_test.cpp
          unit/golden_history_test.cpp unit/golden_key_test.cpp unit/golden_level_two_test.cpp
          unit/golden_peer_test.cpp unit/golden_reply_test.cpp
          unit/golden_request_test.cpp unit/golden_ring_test.cpp unit/golden_wire_test.cpp
          unit/golden_znode_test.cpp unit/golden_backup_test.cpp
  USES tanist_cluster tanist_server tanist_sim)

tanist_tests(sim
  SOURCES sim/deletion_test.cpp sim/durability_test.cpp sim/membership_test.cpp
          sim/live_test.cpp sim/partial_failure_test.cpp sim/pattern_test.cpp
          sim/gateway_test.cpp sim/scenario_test.cpp sim/work_test.cpp
  USES tanist_sim)

tanist_tests(cluster
  SOURCES cluster/api_test.cpp cluster/bad_input_test.cpp cluster/cli_test.cpp
          cluster/defining_test.cpp cluster/durability_test.cpp
          cluster/failover_test.cpp cluster/fixture.cpp cluster/key_rotation_test.cpp
          cluster/pattern_api_test.cpp cluster/pattern_cli_test.cpp cluster/security_test.cpp
          cluster/internals_test.cpp cluster/reader_test.cpp
          cluster/znode_test.cpp
  USES tanist_cluster tanist_transport tanist_zookeeper)
target_compile_definitions(cluster_tests PRIVATE TANIST_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")
add_dependencies(cluster_tests tanist-cluster example_publish example_publish_async example_pull
                 example_subscribe example_exactly_once example_request_reply example_worker)

# Debian's Python, for which its Mininet and pytest are made.
set(pytest /usr/bin/python3 -B -m pytest -q -p no:cacheprovider)

# A test for each test_SUITE.py of the current folder, with the prefix in lower case as its label.
function(tanist_pytests prefix)
  string(TOLOWER ${prefix} label)
  foreach(suite ${ARGN})
    add_test(NAME ${prefix}.${suite} COMMAND ${pytest} --confcutdir ${PROJECT_SOURCE_DIR}/tests
                                             ${CMAKE_CURRENT_SOURCE_DIR}/test_${suite}.py)
    set_tests_properties(${prefix}.${suite} PROPERTIES LABELS ${label} TIMEOUT 600
      SKIP_RETURN_CODE 77
      ENVIRONMENT "PYTHONPATH=${PROJECT_BINARY_DIR}/python;TANIST_BUILD_DIR=${PROJECT_BINARY_DIR}")
  endforeach()
endfunction()

add_test(NAME Lab.Parts COMMAND ${pytest} ${CMAKE_CURRENT_SOURCE_DIR}/lab/test_parts.py)
add_test(NAME Lab.OnMininet COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/lab/if-root ${pytest}
                                    --confcutdir ${CMAKE_CURRENT_SOURCE_DIR}
                                    ${CMAKE_CURRENT_SOURCE_DIR}/lab/test_on_mininet.py)
set_tests_properties(Lab.Parts Lab.OnMininet PROPERTIES LABELS mininet TIMEOUT 600
  ENVIRONMENT "PYTHONPATH=${PROJECT_SOURCE_DIR}/mininet;TANIST_BUILD_DIR=${PROJECT_BINARY_DIR}")
set_tests_properties(Lab.OnMininet PROPERTIES SKIP_RETURN_CODE 77 RUN_SERIAL ON)

if(TANIST_PYTHON)
  foreach(suite api asyncio defining host interpreter members opening pickling readers ring
                ring_breaks shipped work)
    add_test(NAME Python.${suite} COMMAND ${pytest} --confcutdir ${CMAKE_CURRENT_SOURCE_DIR}
                                          ${CMAKE_CURRENT_SOURCE_DIR}/python/test_${suite}.py)
    set_tests_properties(Python.${suite} PROPERTIES LABELS python TIMEOUT 600
      ENVIRONMENT "PYTHONPATH=${PROJECT_BINARY_DIR}/python;TANIST_BUILD_DIR=${PROJECT_BINARY_DIR}")
  endforeach()
endif()

add_test(NAME Bridge.WithPyzmq COMMAND ${pytest} --confcutdir ${CMAKE_CURRENT_SOURCE_DIR}
                                       ${CMAKE_CURRENT_SOURCE_DIR}/bridge)
set_tests_properties(Bridge.WithPyzmq PROPERTIES LABELS bridge TIMEOUT 600
  ENVIRONMENT "TANIST_BUILD_DIR=${PROJECT_BINARY_DIR}")

if(TANIST_PYTHON)
  add_subdirectory(backup)
endif()
add_subdirectory(asio)
add_subdirectory(docs)
add_subdirectory(history)
add_subdirectory(work)
add_subdirectory(live)
add_subdirectory(mqtt)
add_subdirectory(host)
add_subdirectory(install)
add_subdirectory(monitoring)
add_subdirectory(upgrade)
add_subdirectory(resizing)
