/* The processor controls that the thread pool needs. */
#pragma once

#include <stdint.h>

/* Tells the core that this is a spin loop. */
static inline void nnt_cpu_relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

/* Makes this thread read and write denormals as zero; they can be a hundred times slower. */
static inline void nnt_cpu_flush_denormals(void)
{
#if defined(__x86_64__)
    const unsigned flush_inputs_and_outputs = 1U << 6 | 1U << 15;
    __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | flush_inputs_and_outputs);
#elif defined(__aarch64__)
    const uint64_t flush_to_zero = 1U << 24;
    uint64_t control;
    __asm__ volatile("mrs %0, fpcr" : "=r"(control));
    __asm__ volatile("msr fpcr, %0" : : "r"(control | flush_to_zero));
#endif
}
