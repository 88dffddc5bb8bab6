/* The swap thread by itself, which is quick to build for the thread sanitizer. */
#include "engine/runtime/swap.h"
#include "tests/support/test.h"

enum {
    PAGE_BYTES = 4096,
    PAGES = 300, /* More than the queue holds. */
};

static _Alignas(PAGE_BYTES) unsigned char pages[PAGES][PAGE_BYTES];

static void start_all(nnt_swap *swap, bool write, uint64_t tickets[PAGES])
{
    for (size_t i = 0; i < PAGES; i++)
        tickets[i] = nnt_swap_start(swap, write, pages[i], PAGE_BYTES, i * PAGE_BYTES);
}

TEST(a_page_is_the_callers_again_once_its_ticket_is_served)
{
    nnt_swap *swap = NULL;
    nnt_error err;
    uint64_t tickets[PAGES];
    assert_ok(nnt_swap_new("/var/tmp", &swap, &err), err);
    assert_ok(nnt_swap_reserve(swap, sizeof pages, &err), err);
    for (size_t i = 0; i < PAGES; i++)
        memset(pages[i], (int)(1 + i % 255), PAGE_BYTES);

    start_all(swap, true, tickets);
    for (size_t i = 0; i < PAGES; i++) {
        assert_ok(nnt_swap_wait(swap, tickets[i], &err), err);
        memset(pages[i], 0, PAGE_BYTES);
    }
    start_all(swap, false, tickets);
    for (size_t i = 0; i < PAGES; i++) {
        assert_ok(nnt_swap_wait(swap, tickets[i], &err), err);
        assert_int_equal(pages[i][0], 1 + i % 255);
        assert_int_equal(pages[i][PAGE_BYTES - 1], 1 + i % 255);
    }
    nnt_swap_free(swap);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_page_is_the_callers_again_once_its_ticket_is_served),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
