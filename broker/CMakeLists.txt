tanist_layer(storage
  SOURCES storage/catalog.cpp storage/format.cpp storage/jobs.cpp storage/log.cpp
          storage/recovery.cpp
  USES tanist_wire)

tanist_layer(replication
  SOURCES replication/campaign.cpp replication/follower.cpp replication/leader.cpp
          replication/progress.cpp replication/replica.cpp
  USES tanist_storage)

tanist_layer(topics
  SOURCES topics/command.cpp topics/history.cpp topics/judge.cpp topics/ledger.cpp topics/state.cpp
  USES tanist_storage)

tanist_layer(delivery
  SOURCES delivery/feeds.cpp
  USES tanist_topics)

tanist_layer(node
  SOURCES node/claim_desk.cpp node/node.cpp node/service.cpp
  USES tanist_delivery tanist_replication)

tanist_layer(server
  SOURCES server/daemon.cpp server/identity.cpp server/peers.cpp server/posix_disk.cpp
          server/server.cpp
  USES tanist_node tanist_transport tanist_zookeeper spdlog::spdlog
  HIDES nlohmann_json::nlohmann_json)

add_executable(tanistd server/main.cpp)
target_link_libraries(tanistd PRIVATE tanist_server tanist_command_line)
