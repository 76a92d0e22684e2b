# Debian's Python, for which its packages are made, may not be the first on the PATH.
if(NOT Python_EXECUTABLE AND EXISTS /usr/bin/python3)
  set(Python_EXECUTABLE /usr/bin/python3)
endif()
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)

set(package ${PROJECT_BINARY_DIR}/python/tanist)
pybind11_add_module(tanist_python NO_EXTRAS
  native/arguments.cpp native/client.cpp native/event_queue.cpp native/message.cpp
  native/module.cpp native/publisher.cpp native/records.cpp native/replier.cpp native/ring.cpp
  native/subscription.cpp native/waiting.cpp native/backup.cpp native/worker.cpp
  native/closing_pool.cpp)
set_target_properties(tanist_python PROPERTIES OUTPUT_NAME _native
                                               LIBRARY_OUTPUT_DIRECTORY ${package})
target_include_directories(tanist_python PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(tanist_python PRIVATE TANIST_VERSION="${PROJECT_VERSION}")
target_link_libraries(tanist_python PRIVATE tanist::client)
target_link_options(tanist_python PRIVATE LINKER:--exclude-libs,ALL)

file(GLOB sources CONFIGURE_DEPENDS tanist/*.py tanist/*.pyi tanist/py.typed)
foreach(source ${sources})
  cmake_path(GET source FILENAME name)
  configure_file(${source} ${package}/${name} COPYONLY)
endforeach()
