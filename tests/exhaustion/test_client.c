/* The library, short of memory, disk or descriptors, against a daemon that has enough. */
#include "tests/exhaustion/calls.h"

static void sweep_client(shortage lack)
{
    sweep_readers(&lack, 4);
    sweep_requests(&lack, 4);
    sweep_jobs(&lack, 1);
    sweep_loop_calls(&lack, 1);
    sweep_conclude(&lack);
}

TEST(without_memory_a_call_says_so_and_leaves_nothing_half_made)
{
    sweep_client(memory_shortage("client, memory", fault_own_plan));
}

TEST(on_a_full_disk_an_export_says_so)
{
    sweep_client(disk_shortage("client, disk", fault_own_plan));
}

TEST(without_descriptors_a_call_says_so_and_leaves_nothing_half_made)
{
    sweep_client(descriptor_shortage("client, descriptors", 0));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(without_memory_a_call_says_so_and_leaves_nothing_half_made),
        cmocka_unit_test(on_a_full_disk_an_export_says_so),
        cmocka_unit_test(without_descriptors_a_call_says_so_and_leaves_nothing_half_made),
    };
    return cmocka_run_group_tests(tests, calls_setup, calls_teardown);
}
