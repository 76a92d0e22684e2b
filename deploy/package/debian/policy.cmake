# Run by cpack on the installed tree, to make it what Debian's policy asks for.
set(usr ${CPACK_TEMPORARY_DIRECTORY}/usr)

function(move from to)
  if(EXISTS "${from}")
    cmake_path(GET to PARENT_PATH parent)
    file(MAKE_DIRECTORY ${parent})
    file(RENAME ${from} ${to})
  endif()
endfunction()

move(${usr}/share/zsh/site-functions ${usr}/share/zsh/vendor-completions)
file(GLOB python ${usr}/lib/python3.*)
if(python)
  move(${python}/site-packages ${usr}/lib/python3/dist-packages)
  file(REMOVE_RECURSE ${python})
endif()

if(EXISTS ${usr}/lib/pkgconfig)
  set(architecture_folder ${usr}/lib/${CPACK_TANIST_LIBRARY_ARCHITECTURE})
  move(${usr}/lib/pkgconfig ${architecture_folder}/pkgconfig)
  file(READ ${architecture_folder}/pkgconfig/tanist.pc text)
  string(REPLACE "{pcfiledir}/.." "{pcfiledir}/../.." text "${text}")  # The library stays in lib/.
  file(WRITE ${architecture_folder}/pkgconfig/tanist.pc "${text}")
endif()

string(TIMESTAMP now "%a, %d %b %Y %H:%M:%S +0000" UTC)
configure_file(${CMAKE_CURRENT_LIST_DIR}/changelog.in ${usr}/share/doc/tanist/changelog @ONLY
               NO_SOURCE_PERMISSIONS)
configure_file(${CMAKE_CURRENT_LIST_DIR}/lintian-overrides ${usr}/share/lintian/overrides/tanist
               COPYONLY NO_SOURCE_PERMISSIONS)

file(GLOB pages ${usr}/share/man/man1/*)
execute_process(COMMAND gzip --best --no-name ${usr}/share/doc/tanist/changelog ${pages}
                COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND chmod -R u=rwX,go=rX ${usr} COMMAND_ERROR_IS_FATAL ANY)  # Whatever the umask.
