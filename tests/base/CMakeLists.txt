nnt_add_test(base test_base.c)
