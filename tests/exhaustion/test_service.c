/* One daemon and its runners, short of memory, disk or descriptors, and never restarted. */
#include "tests/exhaustion/calls.h"

static void sweep_service(shortage lack)
{
    sweep_requests(&lack, 4);
    /* These open a connection, which waits for as long as the daemon has no descriptor for it. */
    lack.spare_descriptors = 1;
    sweep_jobs(&lack, 1);
    sweep_big_runs(&lack, 1);
    sweep_conclude(&lack);
}

TEST(it_recovers_from_a_lack_of_memory)
{
    sweep_service(memory_shortage("service, memory", server_plan));
}

TEST(it_recovers_from_a_full_disk)
{
    sweep_service(disk_shortage("service, disk", server_plan));
}

TEST(it_recovers_from_a_lack_of_descriptors)
{
    sweep_service(descriptor_shortage("service, descriptors", server->pid));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_recovers_from_a_full_disk),
        cmocka_unit_test(it_recovers_from_a_lack_of_descriptors),
        cmocka_unit_test(it_recovers_from_a_lack_of_memory),
    };
    return cmocka_run_group_tests(tests, calls_setup, calls_teardown);
}
