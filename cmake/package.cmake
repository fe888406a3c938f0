# Installation and the Debian package. The program embeds its data, so it runs from any prefix.
include(GNUInstallDirs)
install(TARGETS bench_sched)
install(FILES README.md LICENSE TYPE DOC)
install(DIRECTORY docs examples TYPE DOC USE_SOURCE_PERMISSIONS)

# For find_package(bench_sched). Every later release loads what was built against this one.
include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_DATADIR}/cmake/bench_sched)
install(TARGETS plugin EXPORT bench_sched FILE_SET HEADERS
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT bench_sched NAMESPACE bench_sched:: FILE bench_schedConfig.cmake
        DESTINATION ${package_folder})
write_basic_package_version_file(bench_schedConfigVersion.cmake COMPATIBILITY AnyNewerVersion
                                 ARCH_INDEPENDENT)
install(FILES ${PROJECT_BINARY_DIR}/bench_schedConfigVersion.cmake DESTINATION ${package_folder})

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The bench_sched authors")
set(CPACK_DEBIAN_PACKAGE_NAME bench-sched) # Debian allows no underscore.
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "Schedules real GPU kernels with interchangeable heuristics, allocates their
registers and simulates them, to tell whether a change to a scheduler helped.")
include(CPack)
