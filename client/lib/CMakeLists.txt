pkg_check_modules(ZLIB REQUIRED IMPORTED_TARGET zlib)
pkg_check_modules(LIBZIP REQUIRED IMPORTED_TARGET libzip)
pkg_check_modules(IMAGES REQUIRED IMPORTED_TARGET libturbojpeg libpng stb libexif)
find_library(CSV_LIBRARY csv REQUIRED)
pkg_check_modules(TEXT REQUIRED IMPORTED_TARGET uchardet libutf8proc)
pkg_check_modules(ISAL REQUIRED IMPORTED_TARGET libisal)
# inih is configured by globals, so the library has a private copy rather than share an app's.
find_library(INIH_ARCHIVE libinih.a REQUIRED)

# The tests link these objects directly, to reach what the shared library hides.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(nnt_client_objects OBJECT ${sources})
target_include_directories(nnt_client_objects PUBLIC ../include)
target_link_libraries(nnt_client_objects
  PUBLIC nnt_proto PkgConfig::LIBZIP PkgConfig::ZLIB PkgConfig::IMAGES ${CSV_LIBRARY}
         PkgConfig::TEXT PkgConfig::ISAL ${INIH_ARCHIVE} Threads::Threads
         ${CMAKE_DL_LIBS})
set_source_files_properties(launch.c PROPERTIES
  COMPILE_DEFINITIONS NNT_BINDIR="${CMAKE_INSTALL_FULL_BINDIR}")

set(version_script ${CMAKE_CURRENT_SOURCE_DIR}/nnt.map)
add_library(nnt SHARED)
add_library(nnt::nnt ALIAS nnt)
target_link_libraries(nnt PRIVATE nnt_client_objects)
target_include_directories(nnt PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/client/include>
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/base/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_options(nnt PRIVATE
  LINKER:--version-script=${version_script} LINKER:--exclude-libs=ALL)
set_target_properties(nnt PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION 0 LINK_DEPENDS ${version_script})

install(DIRECTORY ../include/nnt ${PROJECT_SOURCE_DIR}/base/include/nnt TYPE INCLUDE)
nnt_install_library(${CMAKE_INSTALL_LIBDIR} COMPONENT plain)
