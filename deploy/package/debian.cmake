# The Debian package, which `cpack` makes in the build folder.
set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
set(CPACK_STRIP_FILES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_SOURCE_DIR}/debian/policy.cmake)
set(CPACK_TANIST_LIBRARY_ARCHITECTURE ${CMAKE_LIBRARY_ARCHITECTURE})

set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "replicated publish/subscribe broker for feeds that must not stop")
set(CPACK_PACKAGE_DESCRIPTION
"Several publishers stand ready for a topic, only the strongest live one gets
through, and every subscriber sees the same messages in the same order,
whichever publisher or broker dies.

This package holds the broker, the command-line client with its MQTT gateway,
a local cluster with a demo, the C++ library with its headers, the Python
module, and systemd units. It starts nothing.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_VERSION ${PROJECT_VERSION})
# The field must have an address, and .invalid is the domain for one that leads nowhere.
set(CPACK_DEBIAN_PACKAGE_MAINTAINER "Tanist <nobody@tanist.invalid>"
    CACHE STRING "Who answers for the Debian package")
set(CPACK_DEBIAN_PACKAGE_SECTION net)

set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# ZooKeeper's jars alone: the package called zookeeper would bring a desktop's Java.
string(JOIN ", " CPACK_DEBIAN_PACKAGE_DEPENDS
  libzookeeper-java libslf4j-java "default-jre-headless | java11-runtime-headless"
  "systemd | systemd-standalone-sysusers | systemd-sysusers"
  procps)  # The unit reloads with its kill.
if(TANIST_PYTHON)  # The module is compiled for one minor version.
  math(EXPR next_python "${Python_VERSION_MINOR} + 1")
  string(APPEND CPACK_DEBIAN_PACKAGE_DEPENDS
         ", python3 (>= ${python_version}~), python3 (<< 3.${next_python})")
endif()

set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA postinst postrm prerm triggers)
list(TRANSFORM CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/debian/)

# Packages that link the library depend on this minor version, since the next has another soname.
set(minor ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
math(EXPR next_minor "${PROJECT_VERSION_MINOR} + 1")
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/shlibs
  "libtanist ${minor} tanist (>= ${PROJECT_VERSION}), tanist (<< ${PROJECT_VERSION_MAJOR}.${next_minor})\n")
list(APPEND CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_BINARY_DIR}/shlibs)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
