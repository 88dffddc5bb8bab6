/* How OpenBLAS is loaded. That happens once in a process, so each case runs in its own. */
#include <dirent.h>
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "engine/kernels/blas.h"
#include "tests/support/test.h"

static void assert_holds_in_child(bool (*property)(void))
{
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0)
        _exit(property() ? 0 : 1);
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static size_t count_threads(void)
{
    DIR *tasks = opendir("/proc/self/task");
    if (!tasks)
        return 0;
    size_t count = 0;
    for (const struct dirent *entry; (entry = readdir(tasks)) != NULL;)
        count += entry->d_name[0] != '.';
    closedir(tasks);
    return count;
}

TEST(the_library_is_not_mapped_until_it_is_asked_for)
{
    assert_null(dlopen("libopenblas.so.0", RTLD_LAZY | RTLD_NOLOAD));
    assert_string_equal(nnt_blas_core_name(), "none");
}

static bool loads_without_threads(void)
{
    size_t threads = count_threads();
    setenv("OPENBLAS_NUM_THREADS", "4", true);
    return nnt_blas_load(NULL) == 0 && strcmp(nnt_blas_core_name(), "none") != 0 && threads > 0 &&
           count_threads() == threads;
}

TEST(loading_starts_no_thread)
{
    assert_holds_in_child(loads_without_threads);
}

#ifdef __x86_64__
static bool keeps_the_core_type(void)
{
    setenv("OPENBLAS_CORETYPE", "Nehalem", true);
    return nnt_blas_load(NULL) == 0 && strcmp(nnt_blas_core_name(), "Nehalem") == 0;
}

TEST(an_administrators_core_type_is_kept)
{
    assert_holds_in_child(keeps_the_core_type);
}
#endif

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_library_is_not_mapped_until_it_is_asked_for),
        cmocka_unit_test(loading_starts_no_thread),
#ifdef __x86_64__
        cmocka_unit_test(an_administrators_core_type_is_kept),
#endif
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
