tanist_layer(storage
  SOURCES storage/archive.cpp storage/catalog.cpp storage/cold_reader.cpp storage/compaction.cpp
          storage/disk.cpp storage/folder_scan.cpp storage/format.cpp storage/log.cpp
          storage/packs.cpp storage/recovery.cpp storage/retirement.cpp storage/task.cpp
          storage/writing.cpp
  USES tanist_wire)

tanist_layer(replication
  SOURCES replication/campaign.cpp replication/context.cpp replication/entry_repair.cpp
          replication/follower.cpp replication/leader.cpp replication/membership.cpp
          replication/progress.cpp replication/repairer.cpp replication/replica.cpp
          replication/vote_floor.cpp
  USES tanist_storage)

tanist_layer(topics
  SOURCES topics/ages.cpp topics/command.cpp topics/group.cpp topics/history.cpp
          topics/metadata.cpp topics/metadata_groups.cpp topics/producers.cpp
          topics/pattern_limits.cpp topics/reports.cpp topics/snapshot.cpp topics/state.cpp
          topics/validate.cpp
  USES tanist_storage)

tanist_layer(history
  SOURCES history/backlog.cpp history/block.cpp history/compaction.cpp history/copier.cpp
          history/index.cpp history/indexing.cpp history/jobs.cpp history/merging.cpp
          history/pack_set.cpp history/pack_writer.cpp history/retention.cpp history/run_table.cpp
          history/search.cpp history/seek.cpp history/store.cpp history/supply.cpp
          history/review_schedule.cpp history/time_search.cpp
  USES tanist_topics)

tanist_layer(delivery
  SOURCES delivery/relay_buffer.cpp delivery/rewind.cpp delivery/subscription.cpp
          delivery/subscription_opening.cpp delivery/subscriptions.cpp
  USES tanist_history)

tanist_layer(jobs
  SOURCES jobs/dead_letter.cpp jobs/dispatcher.cpp jobs/job_queue.cpp jobs/lanes.cpp
          jobs/reading.cpp jobs/scanner.cpp jobs/shipment.cpp
  USES tanist_history)

tanist_layer(node
  SOURCES node/backup_service.cpp node/claim_reporter.cpp node/claim_service.cpp
          node/claim_timers.cpp node/compactor.cpp node/durable_service.cpp node/fair_queue.cpp
          node/follower_feeds.cpp node/group_service.cpp node/job_service.cpp node/lag_monitor.cpp
          node/membership_service.cpp node/node.cpp node/offline.cpp node/placement.cpp
          node/proposer.cpp node/publish_service.cpp node/query_service.cpp node/range_repair.cpp
          node/read_index_queue.cpp node/reader_service.cpp node/relay_offsets.cpp
          node/relay_service.cpp node/request_router.cpp node/retention_service.cpp node/rights.cpp
          node/seek_queue.cpp node/service.cpp node/session_service.cpp node/stats_collector.cpp
          node/subscription_service.cpp node/surveys.cpp node/task_scheduler.cpp node/verify.cpp
          node/incident_log.cpp node/node_stats.cpp node/reader_warnings.cpp
          node/stats_warnings.cpp node/status_report.cpp node/topic_inspector.cpp
  USES tanist_backup tanist_delivery tanist_jobs tanist_replication)

add_subdirectory(server/monitoring)

tanist_layer(server
  SOURCES server/accept_filter.cpp server/config_file.cpp server/daemon.cpp
          server/descriptor_budget.cpp server/free_space_monitor.cpp server/host_check.cpp
          server/identity.cpp server/keyring.cpp server/monitor.cpp server/offline.cpp
          server/peers.cpp server/permissions.cpp server/posix_disk.cpp server/server.cpp
          server/server_admission.cpp server/restore.cpp
  USES tanist_command_line tanist_node tanist_transport tanist_monitoring tanist_zookeeper spdlog::spdlog
  HIDES nlohmann_json::nlohmann_json)

add_executable(tanistd server/main.cpp)
target_link_libraries(tanistd PRIVATE tanist_server)
