# `cmake --install`, and a Debian package from the `package` target.
foreach(shell bash zsh fish)
  spent_embed(completion_${shell} ${PROJECT_SOURCE_DIR}/packaging/completion.${shell})
endforeach()

install(TARGETS spent)
install(FILES packaging/completion.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME spent)
install(FILES packaging/completion.fish DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d RENAME spent.fish)
# Debian's zsh looks in a different folder under /usr than under any other prefix.
install(CODE "set(source \"${PROJECT_SOURCE_DIR}\")")
install(CODE [[
  set(zsh_folder site-functions)
  if(CMAKE_INSTALL_PREFIX STREQUAL "/usr" AND EXISTS /etc/debian_version)
    set(zsh_folder vendor-completions)
  endif()
  file(INSTALL ${source}/packaging/completion.zsh DESTINATION ${CMAKE_INSTALL_PREFIX}/share/zsh/${zsh_folder}
       RENAME _spent)
]])
install(FILES README.md DESTINATION ${CMAKE_INSTALL_DOCDIR} OPTIONAL)
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright)
install(FILES packaging/notices DESTINATION ${CMAKE_INSTALL_DOCDIR})
foreach(work preact @fontsource-variable/inter @fontsource/jetbrains-mono)
  get_filename_component(name ${work} NAME)
  install(FILES ${PROJECT_BINARY_DIR}/ui/node_modules/${work}/LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR}/licenses
          RENAME ${name})
endforeach()

# spent writes its own man page, so a cross-build has none.
if(NOT CMAKE_CROSSCOMPILING)
  install(CODE "set(page \"${PROJECT_BINARY_DIR}/spent.1.gz\")\nset(spent \"$<TARGET_FILE:spent>\")")
  install(CODE [[
    execute_process(COMMAND ${spent} help --man COMMAND gzip -9n OUTPUT_FILE ${page} COMMAND_ERROR_IS_FATAL ANY)
  ]])
  install(FILES ${PROJECT_BINARY_DIR}/spent.1.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The spent maintainers")
set(CPACK_PACKAGE_DESCRIPTION "\
spent runs a program or attaches to one, and shows where its time went: hotspots
with complete call stacks, waits, locks, call counts and hardware events. It
needs no rebuild, no frame pointers and no privileges.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE xz)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# dpkg-shlibdeps cannot see the libraries that are loaded on demand. LLVM is large, and only disassembles arm64.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libdebuginfod1")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libc6-dbg, xdg-utils")
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")
  string(APPEND CPACK_DEBIAN_PACKAGE_DEPENDS ", libllvm14")
else()
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libllvm14")
endif()
include(CPack)
