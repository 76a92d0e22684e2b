tanist_layer(cluster
  SOURCES cluster/files.cpp cluster/local_cluster.cpp cluster/plan.cpp cluster/ports.cpp
          cluster/process.cpp cluster/resizing.cpp cluster/sandbox.cpp cluster/zookeeper_server.cpp
          cluster/gateways.cpp cluster/restoring.cpp demo/audit.cpp demo/clients.cpp demo/demo.cpp
  USES tanist::client tanist_command_line tanist_keys nlohmann_json::nlohmann_json)

add_executable(tanist-cluster main.cpp)
target_link_libraries(tanist-cluster PRIVATE tanist_cluster)
add_dependencies(tanist-cluster tanist tanistd)
