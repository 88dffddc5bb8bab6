/* Part of nntd under the thread sanitizer. That follows descriptors, but libuv closes them with
 * syscall(), which it does not see. It would take a file that the store thread opens for the socket
 * that last had its number, and report a race with the loop. */
#include <dlfcn.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    MOST_ARGUMENTS = 6
};

static long (*real_syscall)(long number, ...);

static __attribute__((constructor)) void find_real_syscall(void)
{
    *(void **)&real_syscall = dlsym(RTLD_NEXT, "syscall");
}

long nnt_visible_syscall(long number, ...) __asm__("syscall");

long nnt_visible_syscall(long number, ...)
{
    long values[MOST_ARGUMENTS];
    va_list arguments;
    va_start(arguments, number);
    for (int i = 0; i < MOST_ARGUMENTS; i++)
        values[i] = va_arg(arguments, long);
    va_end(arguments);
    if (number == SYS_close)
        return close((int)values[0]);
    return real_syscall(number, values[0], values[1], values[2], values[3], values[4], values[5]);
}
