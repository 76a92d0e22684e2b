# A sanitized library links only into sanitized programs, which no user builds.
if(TANIST_SANITIZE)
  return()
endif()

set(suite ${pytest} --confcutdir ${PROJECT_SOURCE_DIR}/tests)
set(here ${CMAKE_CURRENT_SOURCE_DIR})
add_test(NAME Install.Tree COMMAND ${suite} ${here}/test_tree.py)
add_test(NAME Install.Package COMMAND ${suite} ${here}/test_package.py)
add_test(NAME Install.Manuals COMMAND ${suite} ${here}/test_manuals.py)
add_test(NAME Install.FetchContent COMMAND ${suite} ${here}/test_fetch_content.py)
add_test(NAME Install.OnThreeMachines
  COMMAND ${here}/isolated ${suite} --exitfirst ${here}/test_three_machines.py)

set_tests_properties(Install.Tree Install.Package Install.Manuals Install.FetchContent
                     Install.OnThreeMachines PROPERTIES
  LABELS install TIMEOUT 600 ENVIRONMENT TANIST_BUILD_DIR=${PROJECT_BINARY_DIR})
set_tests_properties(Install.FetchContent Install.Package PROPERTIES COST 60)
set_tests_properties(Install.OnThreeMachines PROPERTIES SKIP_RETURN_CODE 77 RUN_SERIAL ON)
