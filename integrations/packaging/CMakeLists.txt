# `cmake --install` and the .deb.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(staging ${CMAKE_CURRENT_BINARY_DIR})
add_custom_command(DEPENDS morphlint
  OUTPUT ${staging}/morphlint.1.gz ${staging}/morphlint ${staging}/_morphlint ${staging}/morphlint.fish
  COMMAND morphlint man-page > ${staging}/morphlint.1
  COMMAND gzip -9nf ${staging}/morphlint.1
  COMMAND morphlint completions bash > ${staging}/morphlint
  COMMAND morphlint completions zsh > ${staging}/_morphlint
  COMMAND morphlint completions fish > ${staging}/morphlint.fish)
add_custom_target(morphlint_package ALL DEPENDS morphlint_library ${staging}/morphlint.1.gz)

# A meshoptimizer from outside the system's directories, such as the one that scripts/setup caches, is installed
# privately, so that the installation does not depend on where it was built.
cmake_path(GET DRACO_LIBRARY PARENT_PATH system_library_directory)
get_target_property(meshoptimizer_file meshoptimizer::meshoptimizer LOCATION)
cmake_path(GET meshoptimizer_file PARENT_PATH meshoptimizer_directory)
if(meshoptimizer_file MATCHES "\\.so" AND NOT meshoptimizer_directory PATH_EQUAL system_library_directory)
  install(IMPORTED_RUNTIME_ARTIFACTS meshoptimizer::meshoptimizer LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/morphlint)
endif()

# The system's libraries get the system's runtime, even where ld.so.conf lists a compiler's directory first. Only
# DT_RPATH, and not DT_RUNPATH, applies to indirect dependencies.
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_property(TARGET morphlint PROPERTY INSTALL_RPATH $ORIGIN/${bin_to_lib}/morphlint ${system_library_directory})
set_property(TARGET morphlint_library PROPERTY INSTALL_RPATH $ORIGIN/morphlint ${system_library_directory})
set_property(TARGET morphlint morphlint_library APPEND PROPERTY LINK_OPTIONS
  $<$<PLATFORM_ID:Linux>:LINKER:--disable-new-dtags>)

set(config_directory ${CMAKE_INSTALL_LIBDIR}/cmake/morphlint)
write_basic_package_version_file(${staging}/morphlintConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(TARGETS morphlint)
install(TARGETS morphlint_library EXPORT morphlintConfig FILE_SET HEADERS
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT morphlintConfig NAMESPACE morphlint:: DESTINATION ${config_directory})
install(FILES ${staging}/morphlintConfigVersion.cmake DESTINATION ${config_directory})
install(FILES ${staging}/morphlint.1.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${staging}/morphlint DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES ${staging}/morphlint.fish DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
# Debian's zsh looks in one directory under /usr and in the other under /usr/local.
install(FILES ${staging}/_morphlint DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions)
install(FILES ${staging}/_morphlint DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)
install(FILES ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/CHANGELOG.md TYPE DOC)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE TYPE DOC RENAME copyright)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs TYPE DOC)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
set(CPACK_PACKAGE_CONTACT "The morphlint contributors")
set(CPACK_PACKAGE_DESCRIPTION "Finds morph targets (blend shapes) that an exporter or optimiser broke in a
file that is still valid glTF, says what to do about it, and repairs what has
one right repair. Holds the program, and a C++ library with its header.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION graphics)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${system_library_directory})
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
include(CPack)
