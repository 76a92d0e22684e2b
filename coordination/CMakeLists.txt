tanist_layer(base
  SOURCES base/address.cpp base/descriptor.cpp base/names.cpp base/resolver.cpp base/text.cpp
          base/units.cpp
  USES fmt::fmt Threads::Threads
  HIDES Boost::headers)

tanist_layer(keys
  SOURCES base/key_file.cpp base/keys.cpp base/user_file.cpp base/user_json.cpp
  USES tanist_base
  HIDES nlohmann_json::nlohmann_json ${SODIUM_LIBRARY})

tanist_layer(wire
  SOURCES wire/batch.cpp wire/binary.cpp wire/client_protocol.cpp wire/configuration.cpp
          wire/frame.cpp wire/jobs.cpp wire/level_one.cpp wire/peer_protocol.cpp wire/terms.cpp
  USES tanist_base Boost::headers
  HIDES ${ISAL_LIBRARY})
target_compile_definitions(tanist_wire PRIVATE TANIST_VERSION="${PROJECT_VERSION}")

tanist_layer(backup
  SOURCES backup/folder.cpp backup/format.cpp backup/new_folders.cpp backup/writer.cpp
  USES tanist_wire)

tanist_layer(transport
  SOURCES transport/accepted_sockets.cpp transport/channel.cpp transport/dialer.cpp
          transport/listener.cpp transport/loop.cpp transport/socket.cpp
  USES tanist_keys tanist_wire
  HIDES ${ZMQ_LIBRARY})

tanist_layer(zookeeper
  SOURCES zookeeper/claim_mirror.cpp zookeeper/close_on_exec.cpp zookeeper/coordinator.cpp
          zookeeper/ensemble.cpp zookeeper/leader_watch.cpp zookeeper/location.cpp
          zookeeper/membership.cpp zookeeper/port_probe.cpp zookeeper/acl_updater.cpp
          zookeeper/session.cpp zookeeper/worker.cpp zookeeper/znodes.cpp
          zookeeper/broker_list.cpp
  USES tanist_keys tanist_wire
  HIDES nlohmann_json::nlohmann_json ${ZOOKEEPER_LIBRARY})
target_compile_definitions(tanist_zookeeper PRIVATE THREADED)

if(TANIST_PROGRAMS)
  tanist_layer(command_line
    SOURCES base/command_line.cpp base/completions.cpp base/man_page.cpp base/manuals.cpp
            base/stop_signal.cpp
    USES tanist_base
    HIDES CLI11::CLI11)
  target_compile_definitions(tanist_command_line PRIVATE TANIST_VERSION="${PROJECT_VERSION}")

  # By name, since its CMake package also asks for a web server and curl, which we do not use.
  find_library(PROMETHEUS_LIBRARY prometheus-cpp-core REQUIRED)
  tanist_layer(http
    SOURCES monitoring/http_server.cpp monitoring/metrics.cpp monitoring/token.cpp
    USES tanist_base tanist_keys
    HIDES Boost::headers ${PROMETHEUS_LIBRARY})
  # Beast is slow to compile.
  set_source_files_properties(monitoring/http_server.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endif()
