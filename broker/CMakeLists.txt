tanist_layer(storage
  SOURCES storage/archive.cpp storage/catalog.cpp storage/chore.cpp storage/disk.cpp
          storage/findings.cpp storage/format.cpp storage/log.cpp storage/packs.cpp
          storage/recovery.cpp storage/tidying.cpp storage/writing.cpp
  USES tanist_wire)

tanist_layer(replication
  SOURCES replication/campaign.cpp replication/follower.cpp replication/leader.cpp
          replication/mender.cpp replication/progress.cpp replication/replica.cpp
          replication/vote_floor.cpp
  USES tanist_storage)

tanist_layer(topics
  SOURCES topics/ages.cpp topics/command.cpp topics/history.cpp topics/judge.cpp topics/ledger.cpp
          topics/reports.cpp topics/retention.cpp topics/snapshot.cpp topics/state.cpp
  USES tanist_storage)

tanist_layer(delivery
  SOURCES delivery/feed.cpp delivery/feeds.cpp
  USES tanist_topics)

tanist_layer(node
  SOURCES node/claim_desk.cpp node/claim_watch.cpp node/janitor.cpp node/node.cpp
          node/observer.cpp node/reading_room.cpp node/rights.cpp node/service.cpp
          node/surveys.cpp node/switchboard.cpp node/verify.cpp
  USES tanist_delivery tanist_replication)

add_subdirectory(server/watch)

tanist_layer(server
  SOURCES server/config_file.cpp server/daemon.cpp server/descriptor_budget.cpp
          server/accept_filter.cpp server/host_check.cpp server/identity.cpp server/keyring.cpp
          server/lookout.cpp server/offline.cpp server/peers.cpp server/permissions.cpp
          server/posix_disk.cpp server/room_watch.cpp server/server.cpp
  USES tanist_command_line tanist_node tanist_transport tanist_watch tanist_zookeeper spdlog::spdlog
  HIDES nlohmann_json::nlohmann_json)

add_executable(tanistd server/main.cpp)
target_link_libraries(tanistd PRIVATE tanist_server)
