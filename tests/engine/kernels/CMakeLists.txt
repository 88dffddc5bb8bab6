add_library(nnt_kernel_harness STATIC harness.c)
target_link_libraries(nnt_kernel_harness PUBLIC nnt_kernels PkgConfig::CMOCKA)

# Few machines have AVX-512, so its sources are also built over SIMDe, which runs them on AVX2.
# That is slow to compile, and a build that checks no addresses would show nothing more.
if(TARGET nnt_kernels_avx2 AND NNT_SANITIZE MATCHES address)
  find_path(SIMDE_INCLUDE_DIR simde/x86/avx512.h)
  if(NOT SIMDE_INCLUDE_DIR)
    message(FATAL_ERROR "The tests need SIMDe (Debian: libsimde-dev)")
  endif()
  # SIMDe relies on integers wrapping. Its many temporaries make all but the checks on addresses
  # slow to compile, and the AVX2 build of the same sources has the others.
  set(emulation ${CMAKE_CURRENT_SOURCE_DIR}/emulate_avx512.h)
  nnt_add_vector_kernels(avx512_emulated ${emulation} -mavx2 -mfma -mf16c -O1 -g0 -fwrapv -Wno-psabi
    -fno-sanitize=undefined -fno-sanitize-address-use-after-scope)
  if(NOT NNT_PRECOMPILE)
    target_compile_options(nnt_kernels_avx512_emulated PRIVATE -include ${emulation})
  endif()
  target_include_directories(nnt_kernels_avx512_emulated SYSTEM PRIVATE ${SIMDE_INCLUDE_DIR})
  # Linters should see each source as it ships.
  set_target_properties(nnt_kernels_avx512_emulated PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  target_sources(nnt_kernel_harness PRIVATE $<TARGET_OBJECTS:nnt_kernels_avx512_emulated>)
  target_compile_definitions(nnt_kernel_harness PRIVATE NNT_TEST_EMULATED_AVX512)
endif()

add_custom_target(kernel_tests)
file(GLOB suites CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} test_*.c)
foreach(file ${suites})
  string(REGEX REPLACE "test_(.*)[.]c" "\\1" suite ${file})
  nnt_add_test(kernels_${suite} ${file} LIBRARIES nnt_kernel_harness)
  set_tests_properties(kernels_${suite} PROPERTIES LABELS kernels)
  add_dependencies(kernel_tests test_kernels_${suite})
endforeach()
