# Installation and the Debian package. The program embeds its data, so it runs from any prefix.
include(GNUInstallDirs)
install(TARGETS bench_sched)
install(FILES README.md LICENSE TYPE DOC)
install(DIRECTORY docs examples TYPE DOC)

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
