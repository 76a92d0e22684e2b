foreach(suite members local_cluster survivor)
  add_test(NAME Resizing.${suite} COMMAND ${pytest} --confcutdir ${PROJECT_SOURCE_DIR}/tests
                                          ${CMAKE_CURRENT_SOURCE_DIR}/test_${suite}.py)
  set_tests_properties(Resizing.${suite} PROPERTIES LABELS resizing TIMEOUT 600
    ENVIRONMENT "TANIST_BUILD_DIR=${PROJECT_BINARY_DIR}")
endforeach()
