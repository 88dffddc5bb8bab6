/* Standing orders. */
#include "storage/orders.h"
#include "tests/storage/fixture.h"

static int add_order(uid_t owner, size_t number)
{
    const char *name = nnt_region_format(&region, "order %zu", number);
    return nnt_store_order_add(store, &(nnt_stored_order){.owner = owner, .name = name}, &err);
}

TEST(each_user_has_room_for_64_orders)
{
    for (size_t i = 0; i < 64; i++)
        OK(add_order(ALICE, i));
    assert_fails(add_order(ALICE, 64), EDQUOT, "64 orders");
    OK(add_order(BOB, 64));

    nnt_stored_order first;
    OK(nnt_store_order_get(store, ALICE, "order 0", &region, &first, &err));
    OK(nnt_store_order_remove(store, &first, &err));
    OK(add_order(ALICE, 64));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(each_user_has_room_for_64_orders),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
