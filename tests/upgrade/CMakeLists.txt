# The first run builds Tanist 0.1, on every core.
add_test(NAME Upgrade.FromRelease01 COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/with-0.1 ${pytest}
         --confcutdir ${PROJECT_SOURCE_DIR}/tests ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(Upgrade.FromRelease01 PROPERTIES LABELS upgrade TIMEOUT 1800 RUN_SERIAL ON
  SKIP_RETURN_CODE 77 ENVIRONMENT "TANIST_BUILD_DIR=${PROJECT_BINARY_DIR}")
