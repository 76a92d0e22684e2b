foreach(suite backup restore)
  add_test(NAME Backup.${suite} COMMAND ${pytest} --confcutdir ${PROJECT_SOURCE_DIR}/tests
                                        ${CMAKE_CURRENT_SOURCE_DIR}/test_${suite}.py)
  set_tests_properties(Backup.${suite} PROPERTIES LABELS backup TIMEOUT 600
    ENVIRONMENT "PYTHONPATH=${PROJECT_BINARY_DIR}/python;TANIST_BUILD_DIR=${PROJECT_BINARY_DIR}")
endforeach()
