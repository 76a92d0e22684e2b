cmake_minimum_required(VERSION 3.22)
project(tanist VERSION 0.2.0 LANGUAGES CXX)

if(CMAKE_SIZEOF_VOID_P LESS 8)
  message(FATAL_ERROR "Tanist needs a 64-bit system, such as x86-64 or aarch64: its sizes and its "
                      "shared-memory ring do not fit in 32 bits")
endif()

# Inside another project, only the client library is built.
include(CMakeDependentOption)
option(TANIST_PROGRAMS "Build tanistd, tanist, tanist-cluster and the examples" ${PROJECT_IS_TOP_LEVEL})
cmake_dependent_option(TANIST_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL} TANIST_PROGRAMS OFF)
option(TANIST_PYTHON "Build the Python module" ${PROJECT_IS_TOP_LEVEL})
# Most of the time of a build or a lint goes into libraries' headers, so each layer reads them once.
option(TANIST_UNITY "Compile each layer as one file" ON)
option(TANIST_WERROR "Treat warnings as errors" OFF)
option(TANIST_FUZZ "Link the fuzzer, which needs Clang" OFF)
option(TANIST_PEERS "Build the benchmark beside the peers, which needs their libraries" OFF)
set(TANIST_SANITIZE "" CACHE STRING "Sanitizers, as -fsanitize takes them")

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
  endif()
  set(CMAKE_CXX_FLAGS_RELEASE "-O2 -g1")
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  find_program(CCACHE ccache)
  if(CCACHE)
    set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
  endif()
  add_compile_options(-Wall -Wextra -Wpedantic -Wconversion)
  add_link_options(LINKER:-z,relro,-z,now)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_UNITY_BUILD ${TANIST_UNITY})
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# Designated initialisers leave fields out on purpose, and a unity build makes GCC take source
# files for headers.
add_compile_options(-Wno-missing-field-initializers
                    $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage> -fno-semantic-interposition
                    $<$<BOOL:${TANIST_WERROR}>:-Werror>)

if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
  add_compile_options(-Wno-maybe-uninitialized)  # It suspects alternatives that a variant does not hold.
endif()

if(TANIST_SANITIZE)
  # Asio's fences are beyond TSan, and only strengthen what its locks already order. The vptr
  # check opens a pipe, and so reports sound objects in the tests that leave no descriptor free.
  add_compile_options(-fsanitize=${TANIST_SANITIZE} -fno-sanitize=vptr -fno-sanitize-recover=undefined -O1
                      $<$<CXX_COMPILER_ID:GNU>:-Wno-tsan>)
  add_link_options(-fsanitize=${TANIST_SANITIZE})
endif()

find_package(Threads REQUIRED)
if(POLICY CMP0167)
  cmake_policy(SET CMP0167 NEW)  # Boost's own package, since CMake 3.30 drops its module for Boost.
endif()
find_package(Boost 1.81 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
# Not cached, since a parent project may have variables of the same names.
find_library(ISAL_LIBRARY isal REQUIRED NO_CACHE)
find_library(SODIUM_LIBRARY sodium REQUIRED NO_CACHE)
find_library(ZMQ_LIBRARY zmq REQUIRED NO_CACHE)
find_library(ZOOKEEPER_LIBRARY zookeeper_mt REQUIRED NO_CACHE)
if(TANIST_PROGRAMS)
  find_package(CLI11 REQUIRED)
  find_package(OpenSSL 3 REQUIRED)
  find_package(spdlog REQUIRED)
endif()

# One layer: the static library tanist_NAME. Its users also get the libraries after USES.
function(tanist_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "SOURCES;USES;HIDES")
  add_library(tanist_${name} STATIC ${layer_SOURCES})
  target_include_directories(tanist_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(tanist_${name} PUBLIC ${layer_USES} PRIVATE ${layer_HIDES})
endfunction()

add_subdirectory(coordination)
add_subdirectory(client)
if(TANIST_PROGRAMS)
  add_subdirectory(broker)
  add_subdirectory(deploy)
endif()
if(PROJECT_IS_TOP_LEVEL)
  add_subdirectory(deploy/package)
endif()
if(TANIST_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(TANIST_PEERS)
  add_subdirectory(tests/bench/peers)
endif()
