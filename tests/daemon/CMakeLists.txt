nnt_add_test(schedule test_schedule.c LIBRARIES nnt_schedule)
