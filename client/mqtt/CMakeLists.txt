tanist_layer(mqtt_protocol
  SOURCES protocol/decode.cpp protocol/encode.cpp protocol/properties.cpp
  USES tanist_wire)

tanist_layer(mqtt_state
  SOURCES state/records.cpp state/retained_messages.cpp state/session_table.cpp state/snapshot.cpp
          state/wills.cpp
  USES tanist_mqtt_protocol)

tanist_layer(mqtt_core
  SOURCES core/admission.cpp core/claims.cpp core/connection.cpp core/gateway.cpp core/groups.cpp
          core/inbound.cpp core/outbound.cpp core/permissions.cpp core/publish_targets.cpp
          core/subscriber.cpp core/subscriptions.cpp core/will_sender.cpp
  USES tanist_mqtt_state)

tanist_layer(mqtt_service
  SOURCES cluster/journal_topic.cpp cluster/live_claim.cpp cluster/live_cluster.cpp
          cluster/live_feed.cpp cluster/live_worker.cpp cluster/mapping.cpp service.cpp
  USES tanist::client tanist_mqtt_core tanist_transport)

tanist_layer(mqtt_net
  SOURCES net/codec_stream.cpp net/listener.cpp net/origins.cpp net/poller.cpp net/tcp.cpp
          net/tls.cpp net/websocket.cpp
  USES tanist_transport
  HIDES OpenSSL::SSL)
# Asio, Beast and OpenSSL are slow to compile.
set_source_files_properties(net/poller.cpp net/tls.cpp net/websocket.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

tanist_layer(mqtt_access
  SOURCES access/password_checker.cpp access/passwords.cpp access/user_directory.cpp
          access/users_editor.cpp access/users_file.cpp
  USES tanist_transport
  HIDES nlohmann_json::nlohmann_json ${SODIUM_LIBRARY})

tanist_layer(mqtt_server
  SOURCES exporter.cpp metrics.cpp server.cpp
  USES tanist_bridge tanist_http tanist_mqtt_access tanist_mqtt_net tanist_mqtt_service)
target_compile_definitions(tanist_mqtt_server PRIVATE TANIST_VERSION="${PROJECT_VERSION}")
