# By name, since its CMake package also asks for a web server and curl, which we do not use.
find_library(PROMETHEUS_LIBRARY prometheus-cpp-core REQUIRED)
find_library(SYSTEMD_LIBRARY systemd REQUIRED)

foreach(part html css js)
  file(READ page/page.${part} page_${part})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/page.${part})
endforeach()
configure_file(built_in.cpp.in built_in.cpp @ONLY)

tanist_layer(monitoring
  SOURCES exporter.cpp http_server.cpp labels.cpp log.cpp metrics.cpp routes.cpp status.cpp
          ${CMAKE_CURRENT_BINARY_DIR}/built_in.cpp
  USES tanist_node spdlog::spdlog nlohmann_json::nlohmann_json
  HIDES Boost::headers Threads::Threads ${PROMETHEUS_LIBRARY} ${SYSTEMD_LIBRARY})

# Beast is slow to compile, and the page changes often.
set_source_files_properties(http_server.cpp ${CMAKE_CURRENT_BINARY_DIR}/built_in.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
