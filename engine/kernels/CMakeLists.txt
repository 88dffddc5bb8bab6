file(GLOB sources CONFIGURE_DEPENDS *.c ref/*.c)
add_library(nnt_kernels STATIC ${sources})
target_link_libraries(nnt_kernels PUBLIC nnt_base Threads::Threads m)

# OpenBLAS is loaded at run time, so only its header is used here.
pkg_check_modules(OPENBLAS REQUIRED openblas)
target_include_directories(nnt_kernels SYSTEM PRIVATE ${OPENBLAS_INCLUDE_DIRS})
target_link_libraries(nnt_kernels PRIVATE ${CMAKE_DL_LIBS})

# nnt_add_vector_kernels(ISA INTRINSICS FLAG...) compiles simd/ as the object library
# nnt_kernels_ISA. The flags decide which header simd/vec.h takes, INTRINSICS names the header that
# is worth precompiling, and ISA becomes the suffix of every shared symbol.
function(nnt_add_vector_kernels isa intrinsics)
  file(GLOB sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/simd/*.c)
  add_library(nnt_kernels_${isa} OBJECT ${sources})
  target_link_libraries(nnt_kernels_${isa} PRIVATE nnt_base)
  target_compile_definitions(nnt_kernels_${isa} PRIVATE NNT_ISA=${isa})
  # Only vec_fma fuses, so an element's bits do not depend on which copy of a loop it fell in.
  target_compile_options(nnt_kernels_${isa} PRIVATE -ffp-contract=off ${ARGN})
  # Reading the intrinsics takes as long as compiling a typical kernel.
  if(NNT_PRECOMPILE)
    target_precompile_headers(nnt_kernels_${isa} PRIVATE <${intrinsics}>)
  endif()
endfunction()

# Also puts them in nnt_kernels, for select.c to choose from.
function(nnt_ship_vector_kernels isa)
  nnt_add_vector_kernels(${isa} ${ARGN})
  string(TOUPPER ${isa} name)
  target_sources(nnt_kernels PRIVATE $<TARGET_OBJECTS:nnt_kernels_${isa}>)
  set_property(SOURCE select.c APPEND PROPERTY COMPILE_DEFINITIONS NNT_WITH_${name})
endfunction()

# Fuzzing runs the reference kernels, and these take longer to instrument than all the rest.
if(NNT_FUZZ)
  return()
endif()

if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64" AND CMAKE_SIZEOF_VOID_P EQUAL 8)
  nnt_ship_vector_kernels(avx2 immintrin.h -mavx2 -mfma -mf16c)
  # A build with sanitizers is for testing on this machine, so it skips what cannot run here.
  if(NNT_SANITIZE)
    include(CheckCSourceRuns)
    check_c_source_runs("int main(void) { return !__builtin_cpu_supports(\"avx512f\"); }"
      NNT_HOST_HAS_AVX512)
  endif()
  if(NOT NNT_SANITIZE OR NNT_HOST_HAS_AVX512)
    nnt_ship_vector_kernels(avx512 immintrin.h -mavx512f -mfma)
    # Otherwise linters would analyse each source twice. ./dev lint shows them what differs.
    set_target_properties(nnt_kernels_avx512 PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  endif()
elseif(CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64" AND CMAKE_SIZEOF_VOID_P EQUAL 8)
  # Scheduling before registers are assigned hoists the loads of an unrolled tile until it spills.
  nnt_ship_vector_kernels(neon arm_neon.h $<$<C_COMPILER_ID:GNU>:-fno-schedule-insns>)
endif()
