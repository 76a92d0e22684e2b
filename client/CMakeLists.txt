tanist_layer(client_core
  SOURCES src/core/backlog.cpp src/core/core.cpp src/core/inbox.cpp
          src/core/leader_discovery.cpp src/core/outbox.cpp src/core/pending_requests.cpp
          src/core/read_range.cpp src/core/report_queue.cpp src/core/time_parser.cpp
          src/core/group_member.cpp
  USES tanist_wire)

tanist_layer(shm
  SOURCES shm/listing.cpp shm/mapping.cpp shm/reader.cpp shm/removal_watch.cpp shm/writer.cpp
  USES tanist_base)
target_include_directories(tanist_shm PUBLIC include)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  target_compile_options(tanist_shm PRIVATE -mprfchw)  # Prefetching for a write.
endif()

add_library(tanist_client STATIC
  src/administration.cpp src/backup.cpp src/diagnosis.cpp src/status_probe.cpp src/internals.cpp
  src/claim_state.cpp src/client.cpp src/connection.cpp src/dispatcher.cpp src/loss_log.cpp
  src/message_stream.cpp src/publisher.cpp src/publisher_state.cpp src/query.cpp src/replier.cpp
  src/reports.cpp src/request.cpp src/retention.cpp src/runtime.cpp src/subscription.cpp
  src/subscription_state.cpp src/time.cpp src/warm_connections.cpp src/worker.cpp
  src/worker_state.cpp)
add_library(tanist::client ALIAS tanist_client)
target_include_directories(tanist_client PUBLIC include)
target_compile_features(tanist_client PUBLIC cxx_std_20)
target_link_libraries(tanist_client PRIVATE tanist_client_core tanist_shm tanist_transport
                                            tanist_backup tanist_zookeeper)

if(TANIST_PYTHON)
  add_subdirectory(python)
endif()

if(NOT TANIST_PROGRAMS)
  return()
endif()

tanist_layer(bridge
  SOURCES bridge/endpoint.cpp bridge/frames.cpp bridge/inbound.cpp bridge/outbound.cpp
          bridge/pending_replies.cpp bridge/pub_sink.cpp bridge/publisher_pool.cpp
          bridge/req_sink.cpp bridge/socket.cpp bridge/warning_log.cpp
  USES tanist::client tanist_command_line
  HIDES ${ZMQ_LIBRARY})

add_subdirectory(mqtt)

tanist_layer(cli
  SOURCES cli/bench.cpp cli/bridge.cpp cli/brokers.cpp cli/durables.cpp cli/history.cpp
          cli/input.cpp
          cli/invocation.cpp cli/keygen.cpp cli/line_splitter.cpp cli/mirror.cpp
          cli/output.cpp cli/owners.cpp cli/pub.cpp cli/render.cpp cli/reply.cpp cli/request.cpp
          cli/ring.cpp cli/status.cpp cli/strength.cpp cli/sub.cpp cli/survey.cpp cli/topic.cpp
          cli/times.cpp cli/topic_flags.cpp cli/backup.cpp cli/groups.cpp
          cli/job_command.cpp cli/work.cpp cli/mqtt.cpp cli/password_prompt.cpp
  USES tanist::client tanist_bridge tanist_command_line tanist_keys tanist_mqtt_server
  HIDES Boost::headers nlohmann_json::nlohmann_json)

add_executable(tanist cli/main.cpp)
target_link_libraries(tanist PRIVATE tanist_cli)

set(examples asio exactly_once publish publish_async pull request_reply subscribe worker)
foreach(example ${examples})
  add_executable(example_${example} examples/${example}.cpp)
  target_link_libraries(example_${example} PRIVATE tanist::client)
  set_target_properties(example_${example} PROPERTIES
    OUTPUT_NAME ${example} RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
  # As a user would build them: leaving an option out must not warn.
  target_compile_options(example_${example} PRIVATE -Wmissing-field-initializers)
endforeach()
target_link_libraries(example_asio PRIVATE Boost::headers)
# GCC mistakes the allocator of Asio's coroutine frames for another.
target_compile_options(example_asio PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-mismatched-new-delete>)
