find_package(iceoryx_posh REQUIRED)
find_library(HIREDIS_LIBRARY hiredis REQUIRED)
find_library(MOSQUITTO_LIBRARY mosquitto REQUIRED)
find_library(NATS_LIBRARY nats REQUIRED)
find_library(RABBITMQ_LIBRARY rabbitmq REQUIRED)

add_executable(bare-broker systems/bare_broker.cpp)
target_link_libraries(bare-broker PRIVATE tanist_server ${ZMQ_LIBRARY})

add_executable(tanist-measure
  broker_works.cpp main.cpp ring_works.cpp servers.cpp
  systems/bare_loop.cpp systems/core_nats.cpp systems/floor.cpp systems/iceoryx.cpp
  systems/jetstream.cpp systems/nats_client.cpp systems/packed.cpp systems/rabbitmq.cpp
  systems/redis.cpp systems/tanist.cpp systems/tanist_ring.cpp)
target_link_libraries(tanist-measure PRIVATE
  tanist_cluster iceoryx_posh::iceoryx_posh ${HIREDIS_LIBRARY} ${NATS_LIBRARY} ${RABBITMQ_LIBRARY}
  ${ZMQ_LIBRARY})
add_dependencies(tanist-measure tanistd bare-broker)
target_compile_definitions(tanist-measure PRIVATE TANIST_VERSION="tanist ${PROJECT_VERSION}")

add_executable(jetstream-history jetstream_history.cpp servers.cpp systems/nats_client.cpp)
target_link_libraries(jetstream-history PRIVATE tanist_cluster ${NATS_LIBRARY})

add_executable(tanist-queues
  queues/backlog.cpp queues/main.cpp queues/rate.cpp queues/takeover.cpp servers.cpp
  systems/jetstream.cpp systems/nats_client.cpp systems/rabbitmq.cpp systems/redis.cpp)
target_link_libraries(tanist-queues PRIVATE
  tanist_cluster ${HIREDIS_LIBRARY} ${NATS_LIBRARY} ${RABBITMQ_LIBRARY})
add_dependencies(tanist-queues tanistd)
target_compile_definitions(tanist-queues PRIVATE TANIST_VERSION="tanist ${PROJECT_VERSION}")

add_executable(tanist-mqtt-bench
  mqtt/devices.cpp mqtt/libmosquitto_client.cpp mqtt/main.cpp mqtt/rate.cpp mqtt/server.cpp servers.cpp
  ../mqtt_client/batching_client.cpp ../mqtt_client/packets.cpp)
target_link_libraries(tanist-mqtt-bench PRIVATE tanist_cluster ${MOSQUITTO_LIBRARY})
add_dependencies(tanist-mqtt-bench tanist tanistd)
