/* Stands between a program and the C library's allocator and writes. */
#include "tests/exhaustion/faults.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* A sanitizer allocates before it is ready to check anything. */
#define UNCHECKED __attribute__((no_sanitize("address", "thread", "undefined")))

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*,readability-*): the names are not ours. */

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define REAL(name) __interceptor_##name
#define COUNTS_BLOCKS 0
#else
#define REAL(name) __libc_##name
#define COUNTS_BLOCKS 1
#endif

void *REAL(malloc)(size_t size_bytes);
void *REAL(calloc)(size_t count, size_t size_bytes);
void *REAL(realloc)(void *memory, size_t size_bytes);
void *REAL(memalign)(size_t alignment, size_t size_bytes);
void REAL(free)(void *memory);

static fault_plan private_plan;
fault_plan *fault_own_plan = &private_plan;

fault_plan *fault_plan_map(const char *path)
{
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0 || ftruncate(fd, sizeof(fault_plan)) < 0)
        abort();
    fault_plan *plan = mmap(NULL, sizeof *plan, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (plan == MAP_FAILED)
        abort();
    close(fd);
    return plan;
}

__attribute__((constructor)) static void follow_shared_plan(void)
{
    const char *path = getenv(FAULT_PLAN_VARIABLE);
    if (path)
        fault_own_plan = fault_plan_map(path);
}

void fault_arm(fault_plan *plan, fault_kind kind, unsigned long nth, bool lasting)
{
    plan->seen = 0;
    plan->first = nth;
    plan->last = lasting ? ULONG_MAX : nth;
    plan->kind = kind;
}

unsigned long fault_disarm(fault_plan *plan)
{
    plan->kind = FAULT_NONE;
    return plan->seen;
}

UNCHECKED static bool is_due(fault_kind kind, int code)
{
    fault_plan *plan = fault_own_plan;
    if (plan->kind != kind)
        return false;
    unsigned long nth = ++plan->seen;
    if (nth < plan->first || nth > plan->last)
        return false;
    errno = code;
    return true;
}

/* A sanitizer asks where each new thread's stack is, and ends the process if it cannot learn. */
static _Thread_local bool is_spared;

static bool is_exempt(void *caller)
{
    /* These end the process when an allocation fails, whatever their caller does. */
    static const char *const libraries[] = {"/libuv.",      "/libstdc++.",  "/libuchardet.",
                                            "/libseccomp.", "/libopenblas", "/libgfortran.",
                                            "/ld-linux"};
    struct dl_find_object about;
    bool found = _dl_find_object(caller, &about) == 0;
    for (size_t i = 0; found && i < sizeof libraries / sizeof *libraries; i++) {
        if (strstr(about.dlfo_link_map->l_name, libraries[i]))
            return true;
    }
    return found && fault_own_plan->spares_sqlite &&
           strstr(about.dlfo_link_map->l_name, "/libsqlite3.");
}

#define NO_MEMORY()                                                                                \
    (fault_own_plan->kind == FAULT_MEMORY && !is_spared &&                                         \
     !is_exempt(__builtin_return_address(0)) && is_due(FAULT_MEMORY, ENOMEM))

static atomic_long live_blocks;

long fault_live_blocks(void)
{
    return live_blocks;
}

UNCHECKED static void *counted(void *memory)
{
    if (COUNTS_BLOCKS && memory)
        live_blocks++;
    return memory;
}

#if COUNTS_BLOCKS
void free(void *memory)
{
    if (memory)
        live_blocks--;
    REAL(free)(memory);
}
#endif

UNCHECKED static void *resize(void *memory, size_t size_bytes)
{
    if (!memory)
        return counted(REAL(malloc)(size_bytes));
    if (size_bytes)
        return REAL(realloc)(memory, size_bytes);
    free(memory);
    return NULL;
}

UNCHECKED void *malloc(size_t size_bytes)
{
    return NO_MEMORY() ? NULL : counted(REAL(malloc)(size_bytes));
}

UNCHECKED void *calloc(size_t count, size_t size_bytes)
{
    return NO_MEMORY() ? NULL : counted(REAL(calloc)(count, size_bytes));
}

UNCHECKED void *realloc(void *memory, size_t size_bytes)
{
    return size_bytes && NO_MEMORY() ? NULL : resize(memory, size_bytes);
}

UNCHECKED void *aligned_alloc(size_t alignment, size_t size_bytes)
{
    return NO_MEMORY() ? NULL : counted(REAL(memalign)(alignment, size_bytes));
}

/* The sanitizers' own versions of these two do not go through the functions above. */

void *reallocarray(void *memory, size_t count, size_t size_bytes)
{
    size_t total_bytes;
    if (!__builtin_mul_overflow(count, size_bytes, &total_bytes))
        return NO_MEMORY() ? NULL : resize(memory, total_bytes);
    errno = ENOMEM;
    return NULL;
}

char *strdup(const char *text)
{
    size_t size_bytes = strlen(text) + 1;
    char *copy = NO_MEMORY() ? NULL : counted(REAL(malloc)(size_bytes));
    return copy ? memcpy(copy, text, size_bytes) : NULL;
}

/* On some of their own paths for a lack of memory, libzip and libturbojpeg lose a few bytes. */
const char *__lsan_default_suppressions(void);
const char *__lsan_default_suppressions(void)
{
    return "leak:libzip.so\nleak:libturbojpeg.so";
}

/* The linker's --wrap sends only our own calls to these. */

#define WRAPPED(name)                                                                              \
    __typeof__(name) __real_##name;                                                                \
    __typeof__(name) __wrap_##name

WRAPPED(mmap64);
void *__wrap_mmap64(void *address, size_t size_bytes, int access, int flags, int fd, off64_t offset)
{
    return is_due(FAULT_MEMORY, ENOMEM)
               ? MAP_FAILED
               : __real_mmap64(address, size_bytes, access, flags, fd, offset);
}

/* Thus it reports a stack that it cannot map. */
WRAPPED(pthread_create);
int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*start)(void *), void *context)
{
    return is_due(FAULT_MEMORY, ENOMEM) ? EAGAIN
                                        : __real_pthread_create(thread, attributes, start, context);
}

WRAPPED(pthread_getattr_np);
UNCHECKED int __wrap_pthread_getattr_np(pthread_t thread, pthread_attr_t *attributes)
{
    is_spared = true;
    int rc = __real_pthread_getattr_np(thread, attributes);
    is_spared = false;
    return rc;
}

static bool is_full(int fd)
{
    struct stat about;
    return fault_own_plan->kind == FAULT_DISK && fd > STDERR_FILENO && fstat(fd, &about) == 0 &&
           S_ISREG(about.st_mode) && is_due(FAULT_DISK, ENOSPC);
}

WRAPPED(write);
ssize_t __wrap_write(int fd, const void *data, size_t size_bytes)
{
    return is_full(fd) ? -1 : __real_write(fd, data, size_bytes);
}

WRAPPED(fallocate64);
int __wrap_fallocate64(int fd, int mode, off64_t offset, off64_t size_bytes)
{
    return !(mode & FALLOC_FL_PUNCH_HOLE) && is_full(fd)
               ? -1
               : __real_fallocate64(fd, mode, offset, size_bytes);
}

/* SQLite writes with this too, so it is replaced for the whole process. */
ssize_t __pwrite64(int fd, const void *data, size_t size_bytes, off64_t offset);
ssize_t pwrite64(int fd, const void *data, size_t size_bytes, off64_t offset)
{
    return is_full(fd) ? -1 : __pwrite64(fd, data, size_bytes, offset);
}

/* No power is cut here, and waiting for the disk would be most of a sweep's time. */

int fsync(int fd)
{
    return fcntl(fd, F_GETFD) < 0 ? -1 : 0;
}

int fdatasync(int fd)
{
    return fsync(fd);
}

/* NOLINTEND(bugprone-reserved-identifier,cert-dcl*,readability-*) */
