find_library(SYSTEMD_LIBRARY systemd REQUIRED)

file(GLOB paths CONFIGURE_DEPENDS page/*.html page/*.css page/*.js)
set(page_files "")
foreach(path ${paths})
  get_filename_component(name ${path} NAME)
  file(READ ${path} text)
  string(APPEND page_files "File{\"/${name}\", R\"page(${text})page\"},\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
endforeach()
configure_file(built_in.cpp.in built_in.cpp @ONLY)

tanist_layer(monitoring
  SOURCES exporter.cpp labels.cpp log.cpp metrics.cpp origins.cpp records.cpp routes.cpp status.cpp
          topics.cpp ${CMAKE_CURRENT_BINARY_DIR}/built_in.cpp
  USES tanist_http tanist_node spdlog::spdlog nlohmann_json::nlohmann_json
  HIDES Boost::headers Threads::Threads ${SYSTEMD_LIBRARY})

# The page changes often.
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/built_in.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
