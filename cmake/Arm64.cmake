# A toolchain file: compiles for 64-bit Arm with Debian's cross compiler, and runs the tests under
# qemu. The arm64 libraries are those that ./dev unpacks in build-arm64/root.

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)

cmake_path(SET root NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../build-arm64/root)
set(libraries ${root}/usr/lib/aarch64-linux-gnu)
set(ENV{PKG_CONFIG_SYSROOT_DIR} ${root})
set(ENV{PKG_CONFIG_LIBDIR} ${libraries}/pkgconfig:${libraries}/openblas-pthread/pkgconfig)

# The Cortex-A53 has only the first version of the instruction set, so anything newer fails.
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -cpu cortex-a53 -L /usr/aarch64-linux-gnu
  -E LD_LIBRARY_PATH=${libraries}:${libraries}/openblas-pthread)
