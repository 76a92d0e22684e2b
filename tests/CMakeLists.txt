tanist_layer(sim
  SOURCES sim/checker.cpp sim/fake_disk.cpp sim/random_run.cpp sim/sim_broker.cpp
          sim/sim_client.cpp sim/sim_cluster.cpp
  USES tanist_node tanist_client_core)

add_executable(tanist-sim sim/main.cpp)
target_link_libraries(tanist-sim PRIVATE tanist_sim tanist_command_line)
