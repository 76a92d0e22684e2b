# The Python module. Where Python looks depends on the system and on the prefix, which is known only
# at installation; under a prefix that it does not search, the module gets the usual folder.
get_directory_property(Python_EXECUTABLE DIRECTORY ${PROJECT_SOURCE_DIR}/client/python
                       DEFINITION Python_EXECUTABLE)
find_package(Python REQUIRED COMPONENTS Interpreter)
set(python_version ${Python_VERSION_MAJOR}.${Python_VERSION_MINOR})
execute_process(
  COMMAND ${Python_EXECUTABLE} -c "import site; print(*site.getsitepackages(), sep=';', end='')"
  OUTPUT_VARIABLE searched COMMAND_ERROR_IS_FATAL ANY)

string(CONFIGURE [[
  set(python_folder lib/python@python_version@/site-packages)
  set(searched "@searched@")
  foreach(folder IN LISTS searched)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}/")
    if(folder MATCHES "^lib")
      set(python_folder "${folder}")
      break()
    endif()
  endforeach()
]] choose_folder @ONLY)
install(CODE "${choose_folder}")

install(TARGETS tanist_python DESTINATION "\${python_folder}/tanist")
install(DIRECTORY ${PROJECT_SOURCE_DIR}/client/python/tanist DESTINATION "\${python_folder}"
        PATTERN __pycache__ EXCLUDE)
