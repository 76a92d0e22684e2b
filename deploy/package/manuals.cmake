# Man pages and shell completions, which each program writes from the declarations of its --help.
# They are in share/ beside bin/, where man finds them from the PATH even before they are installed.
if(CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR)
  message(WARNING "Without CMAKE_CROSSCOMPILING_EMULATOR, there will be no man pages or completions")
  return()
endif()

set(share ${PROJECT_BINARY_DIR}/share)
add_custom_command(OUTPUT manuals.stamp
  COMMAND ${CMAKE_COMMAND} -E rm -rf ${share}
  COMMAND tanist --write-manuals ${share}
  COMMAND tanistd --write-manuals ${share}
  COMMAND tanist-cluster --write-manuals ${share}
  COMMAND ${CMAKE_COMMAND} -E touch manuals.stamp
  DEPENDS tanist tanistd tanist-cluster
  COMMENT "Writing the man pages and completions" VERBATIM)
add_custom_target(manuals ALL DEPENDS manuals.stamp)

install(DIRECTORY ${share}/man/ TYPE MAN)
install(DIRECTORY ${share}/bash-completion ${share}/fish ${share}/zsh TYPE DATA)
