tanist_pytests(Mqtt browser connect delivery failover limits malformed manual native overlap
               properties ranked restart retained sessions shared stock_clients subscriptions
               websocket wills)
tanist_pytests(Mqtt access listeners operations)

tanist_layer(mqtt_sim
  SOURCES sim/bad_input.cpp sim/device.cpp sim/fake_brokers.cpp sim/fake_cluster.cpp
          sim/random_run.cpp sim/sim_gateway.cpp ../bench/mqtt_client/packets.cpp
  USES tanist_mqtt_core)

add_executable(tanist-mqtt-sim sim/main.cpp)
target_link_libraries(tanist-mqtt-sim PRIVATE tanist_mqtt_sim tanist_command_line)
add_test(NAME Mqtt.SimulatedGatewaysKeepEveryPromise COMMAND tanist-mqtt-sim --seeds 300)
set_tests_properties(Mqtt.SimulatedGatewaysKeepEveryPromise PROPERTIES LABELS "mqtt;sim" TIMEOUT 600)

tanist_tests(mqtt
  SOURCES core_test.cpp golden_journal_test.cpp
  USES tanist_mqtt_sim)
