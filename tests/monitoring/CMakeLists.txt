tanist_pytests(Monitoring audit audit_messages descriptors hosts http links log metrics startup)
if(TANIST_PYTHON)
  tanist_pytests(Monitoring page status)
endif()

# It is preloaded, and so comes before any sanitizer's runtime.
add_library(name_service MODULE name_service.cpp)
set_target_properties(name_service PROPERTIES
  PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
target_compile_options(name_service PRIVATE -fno-sanitize=all)
target_link_options(name_service PRIVATE -fno-sanitize=all)

add_executable(tanist-scrape-cost scrape_cost.cpp)
target_link_libraries(tanist-scrape-cost PRIVATE tanist_cluster)
add_dependencies(tanist-scrape-cost tanistd)
