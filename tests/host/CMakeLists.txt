# It is preloaded into programs that may have no sanitizer, such as Java.
add_library(stepped_clock MODULE stepped_clock.cpp)
target_compile_options(stepped_clock PRIVATE -fno-sanitize=all)
target_link_options(stepped_clock PRIVATE -fno-sanitize=all)

foreach(suite clock files)
  add_test(NAME Host.${suite} COMMAND ${pytest} --confcutdir ${PROJECT_SOURCE_DIR}/tests
                                      ${CMAKE_CURRENT_SOURCE_DIR}/test_${suite}.py)
  set_tests_properties(Host.${suite} PROPERTIES LABELS host TIMEOUT 600
    ENVIRONMENT "TANIST_BUILD_DIR=${PROJECT_BINARY_DIR}")
endforeach()
