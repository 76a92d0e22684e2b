foreach(suite backup_page page_links reference resizing tutorial)
  add_test(NAME Docs.${suite} COMMAND ${pytest} --confcutdir ${PROJECT_SOURCE_DIR}/tests
                                      ${CMAKE_CURRENT_SOURCE_DIR}/test_${suite}.py)
  set_tests_properties(Docs.${suite} PROPERTIES LABELS docs TIMEOUT 600
    ENVIRONMENT "TANIST_BUILD_DIR=${PROJECT_BINARY_DIR}")
endforeach()
