# The Debian package that `cpack` builds. It is for /usr, whatever the build's own prefix is.

set(NNT_MAINTAINER "The nnt maintainers <maintainers@users.noreply.nnt.example>"
  CACHE STRING "The Maintainer of the Debian package")

set(only_here COMPONENT debian EXCLUDE_FROM_ALL)
set(libraries lib/${CMAKE_LIBRARY_ARCHITECTURE})
nnt_install_library(${libraries} ${only_here})
# So that a package that is merely unpacked runs too.
set_property(TARGET nntctl APPEND PROPERTY INSTALL_RPATH "$ORIGIN/../${libraries}")

string(TIMESTAMP date "%a, %d %b %Y %H:%M:%S +0000" UTC)
configure_file(changelog.in changelog @ONLY)
install(FILES copyright ${CMAKE_CURRENT_BINARY_DIR}/changelog TYPE DOC ${only_here})
install(FILES ../completion/_nntctl DESTINATION share/zsh/vendor-completions ${only_here})
install(FILES lintian-overrides RENAME nnt DESTINATION share/lintian/overrides ${only_here})

set(CPACK_GENERATOR DEB)
set(CPACK_INSTALL_CMAKE_PROJECTS
  ${PROJECT_BINARY_DIR} nnt Unspecified /
  ${PROJECT_BINARY_DIR} nnt debian /)
# The units and /etc need to know the real prefix while they are staged.
set(CPACK_SET_DESTDIR ON)
set(CPACK_INSTALL_PREFIX /usr)
set(CPACK_STRIP_FILES ON)
set(CPACK_PROJECT_CONFIG_FILE ${CMAKE_CURRENT_BINARY_DIR}/environment.cmake)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_SOURCE_DIR}/finish.cmake)

set(CPACK_PACKAGE_CONTACT ${NNT_MAINTAINER})
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "neural-network training on small devices")
set(CPACK_PACKAGE_DESCRIPTION
"nnt trains, fine-tunes and runs neural networks on Linux devices with little
memory. It keeps each job within a memory budget and survives power cuts.

This package has the service nntd, its command line nntctl, and the C library
libnnt with its headers.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# dpkg-shlibdeps cannot see the two libraries that nntd loads as it runs.
set(CPACK_DEBIAN_PACKAGE_DEPENDS
  "libopenblas0-pthread | libopenblas0-openmp | libopenblas0-serial" libsystemd0
  "systemd-standalone-sysusers | systemd-sysusers")
list(JOIN CPACK_DEBIAN_PACKAGE_DEPENDS ", " CPACK_DEBIAN_PACKAGE_DEPENDS)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
configure_file(shlibs.in shlibs @ONLY)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA conffiles postinst prerm postrm triggers)
list(TRANSFORM CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
list(APPEND CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_BINARY_DIR}/shlibs)

set(environment "")
if(CMAKE_CROSSCOMPILING)
  execute_process(COMMAND dpkg-architecture -t${CMAKE_LIBRARY_ARCHITECTURE} -qDEB_HOST_ARCH
    OUTPUT_VARIABLE CPACK_DEBIAN_PACKAGE_ARCHITECTURE OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  set(environment "set(ENV{DEB_HOST_ARCH} ${CPACK_DEBIAN_PACKAGE_ARCHITECTURE})\n")
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS
    ${CMAKE_SYSROOT}/${libraries} ${CMAKE_SYSROOT}/usr/${libraries})
endif()
file(WRITE ${CPACK_PROJECT_CONFIG_FILE} "${environment}")

set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_SOURCE_IGNORE_FILES "/[.]git/" "/[.]cache/" "/build(-[^/]*)?/")
include(CPack)
