# What `cmake --install` and `cpack` hand out: see docs/install.md. No installed file names the
# prefix, so the tree can be moved.
include(GNUInstallDirs)

include(library.cmake)
# Laid out as in the source, so that their links hold.
install(FILES ${PROJECT_SOURCE_DIR}/README.md TYPE DOC)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs TYPE DOC)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/client/examples DESTINATION ${CMAKE_INSTALL_DOCDIR}/client
        PATTERN __pycache__ EXCLUDE)

if(TANIST_PYTHON)
  include(python.cmake)
endif()

if(TANIST_PROGRAMS)
  install(TARGETS tanist tanistd tanist-cluster)
  include(manuals.cmake)
  install(DIRECTORY ../examples/ ../prometheus/ DESTINATION ${CMAKE_INSTALL_DATADIR}/tanist/examples)
  # systemd looks in lib/, whatever the libraries' folder is called.
  install(FILES ../systemd/tanistd.service ../systemd/tanist-zookeeper.service
                ../systemd/tanist-mqtt.service
          DESTINATION lib/systemd/system)
  install(FILES ../systemd/tanist.sysusers DESTINATION lib/sysusers.d RENAME tanist.conf)
  include(debian.cmake)
endif()
