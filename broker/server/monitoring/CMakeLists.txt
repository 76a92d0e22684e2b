find_library(SYSTEMD_LIBRARY systemd REQUIRED)

foreach(part html css js)
  file(READ page/page.${part} page_${part})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/page.${part})
endforeach()
configure_file(built_in.cpp.in built_in.cpp @ONLY)

tanist_layer(monitoring
  SOURCES exporter.cpp labels.cpp log.cpp metrics.cpp routes.cpp status.cpp
          ${CMAKE_CURRENT_BINARY_DIR}/built_in.cpp
  USES tanist_http tanist_node spdlog::spdlog nlohmann_json::nlohmann_json
  HIDES Boost::headers Threads::Threads ${SYSTEMD_LIBRARY})

# The page changes often.
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/built_in.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
