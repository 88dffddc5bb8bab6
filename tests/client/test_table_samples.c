/* How a table's columns and rows become inputs, labels and windows. */
#include "client/lib/tensor.h"
#include "tests/client/tables.h"

#define SENSORS "time,Acc X,acc_y,Activity\n10:00,1,10,walk\n10:01,3,10,sit\n"
#define SERIES "run,a,b,y\nA,1,2,0\nA,3,4,0\nA,5,6,1\nB,7,8,1\nB,9,10,0\n"

#define PORT(...) ((nnt_port_info *[]){&(nnt_port_info){"port", {3, {__VA_ARGS__}}}})
#define MODEL(outputs, ...)                                                                        \
    (&(nnt_model_info){                                                                            \
        .n_inputs = 1, .inputs = PORT(__VA_ARGS__), .n_labels = 1, .labels = PORT(1, 1, outputs)})

static void columns_are_chosen_by_name(void **state)
{
    assert_table(state, SENSORS, READING(.label = " activity", .ignore = "TIME"),
                 "1 10>walk|3 10>sit");
    assert_table(state, SENSORS, READING(.label = "Activity", .columns = "acc_y, acc x"),
                 "10 1>walk|10 3>sit");
    assert_table(state, "x,y,z,Class\n1,2,3,a\n", PLAIN, "1 2 3>a");
    assert_table(state, "a,A,ÉTAT\n1,2,on\n", READING(.label = "état", .columns = "A"), "2>on");
    assert_table(state, "a,b\n1,2\n", (nnt_source_options){.inputs_only = true}, "1 2");
}

static void a_doubtful_choice_of_columns_is_explained(void **state)
{
    assert_table_refused(state, SENSORS, PLAIN, "is the label: \"time\", \"Acc X\", \"acc_y\"");
    assert_table_refused(state, "x,y,z\n1,2,3\n", PLAIN, "label option");
    assert_table_refused(state, "x,class,target\n1,2,3\n", PLAIN, "label option");
    assert_table_refused(state, "1,2\n", PLAIN, "the number of the label's column, from 1 to 2");
    assert_table_refused(state, SENSORS, READING(.label = "activty"), "did you mean \"Activity\"?");
    assert_table_refused(state, SENSORS, READING(.label = "activity"),
                         "column \"time\": \"10:00\" is not a number; leave out a column of text "
                         "or times with the ignore option");
    assert_table_refused(state, "a,a,y\n1,2,0\n", PLAIN, "2 columns are called \"a\"");
    assert_table_refused(state, SERIES, READING(.columns = "a,y"), "cannot be the label");
    assert_table_refused(state, SERIES, READING(.ignore = "run,a,b"), "no column is left");
}

static void later_files_follow_what_is_known(void **state)
{
    NNT_AUTO(nnt_source)
    first = open_table(state, SENSORS, READING(.label = "activity", .ignore = "time"));
    nnt_source_options later = {.known = first->preprocessing};
    NNT_AUTO(nnt_source) next = open_table(state, "ACC_Y;note;activity;acc x\n5;hi;run;6\n", later);
    assert_samples(next, "6 5>run");
    assert_string_equal(next->preprocessing->classes[0], "sit");
    assert_string_equal(next->preprocessing->classes[2], "run");
    assert_table_refused(state, "acc x,activity\n1,sit\n", later, "no column \"acc_y\"");
    assert_table_refused(state, "acc x,acc_y,activity\n1,2,Sit\n", later, "differs from \"sit\"");

    later.inputs_only = true;
    assert_table(state, "acc_y,acc x\n5,6\n", later, "6 5");
    assert_table(state, "acc_y,acc x,activity\n5,6,\n", later, "6 5");
    assert_table(state, "6,5\n", later, "6 5");
    assert_table_refused(state, "6,5,4\n", later, "the earlier data had 2");
    later.reading.columns = "acc_y,acc x";
    assert_table_refused(state, SENSORS, later, "\"Acc X\" must be input 1");
}

static void names_that_are_numbers_are_known_again(void **state)
{
    NNT_AUTO(nnt_source) spectra = open_table(state, "400,410,class\n1,2,a\n", PLAIN);
    nnt_source_options later = {.known = spectra->preprocessing, .inputs_only = true};
    assert_table(state, "400,410\n5,6\n", later, "5 6");

    NNT_AUTO(nnt_source) bare = open_table(state, "a,1,2\n", READING(.label = "1"));
    later.known = bare->preprocessing;
    assert_table(state, "a,5,6\n", later, "5 6");
    assert_table(state, "5,6\n", later, "5 6");
}

static void assert_label_type(void **state, const char *text, nnt_source_options options,
                              nnt_dtype dtype, const char *expected)
{
    NNT_AUTO(nnt_source) source = open_table(state, text, options);
    assert_int_equal(source->fields[1].dtype, dtype);
    assert_samples(source, expected);
}

static void numbers_are_class_numbers_or_targets(void **state)
{
    assert_label_type(state, "x,y\n1,2.0\n2,0\n", PLAIN, NNT_INT32, "1>2|2>0");
    assert_label_type(state, "x,y\n1,2\n2,0.5\n", PLAIN, NNT_FLOAT32, "1>2|2>0.5");
    assert_label_type(state, "x,y\n1,-1\n", PLAIN, NNT_FLOAT32, "1>-1");
    assert_label_type(state, "x,u,v\n1,2,3\n", READING(.label = "v,u"), NNT_FLOAT32, "1>3 2");
    nnt_source_options regression = {.model = MODEL(1, 1, 1, 1)};
    assert_label_type(state, "x,y\n1,20\n", regression, NNT_FLOAT32, "1>20");

    NNT_AUTO(nnt_source) first = open_table(state, "x,y\n1,0.5\n", PLAIN);
    nnt_source_options later = {.known = first->preprocessing};
    assert_label_type(state, "x,y\n1,2\n", later, NNT_FLOAT32, "1>2");
}

static void listed_classes_number_any_labels(void **state)
{
    static const char *const text = "x,y\n1,+1\n2,-1.0\n";
    nnt_source_options options = {.model = MODEL(2, 1, 1, 1)};
    assert_table(state, text, options, "1>1|2>-1");
    assert_table_refused(state, "x,y\n1,1\n2,2\n3,3\n", options,
                         "list them with the classes option");
    assert_table_refused(state, "x,y\n1,2\n", options, "list them with the classes option");
    options.reading.classes = "-1,1";
    assert_label_type(state, text, options, NNT_INT32, "1>1|2>-1");
    assert_table_refused(state, "x,y\n1,3\n", options, "row 2, column \"y\": the classes option");
    assert_table(state, "x,y\n1,a\n2,A\n3,7\n4,NA\n", READING(.classes = "a,A,7,NA"),
                 "1>a|2>A|3>7|4>NA");
}

static void a_slip_in_a_label_makes_no_class(void **state)
{
    assert_table_refused(state, "x,y\n1,Été\n2,été\n", PLAIN, "\"été\" differs from \"Été\"");
    assert_table(state, "x,y\n1,e\u0301\n2,\u00e9\n", PLAIN, "1>\u00e9|2>\u00e9");
    assert_table_refused(state, "x,y\n1,sit up\n2,sit  up\n", PLAIN, "only in case or spaces");
    assert_table_refused(state, "x,y\n1,>50K\n2,>50K.\n", PLAIN, "\">50K.\" differs from \">50K\"");
    assert_table_refused(state, "x,y\n1,run\n2,ｒｕｎ\n", PLAIN, "differs from \"run\"");
    assert_table(state, "x,y\n1,run\n2,run.\n", READING(.classes = "run,run."), "1>run|2>run.");
    assert_table_refused(state, "x,y\n1,cat\n2,N/A\n", PLAIN, "the label is missing");
    assert_table_refused(state, "x,y\n1,0\n2,l\n", PLAIN, "unlike the label in row 2");
    assert_table_refused(state, "x,y\n1,l\n2,0\n", PLAIN, "unlike the label in row 2");
}

static void standardisation_is_measured_and_values_stay_raw(void **state)
{
    NNT_AUTO(nnt_source)
    source = open_table(state, "a,b,y\n1,10,0\n5,10,1\n", READING(.standardise = true));
    const Nnt__Pb__Standardisation *figures = source->preprocessing->standardisation;
    assert_memory_equal(figures->mean, ((double[]){3, 10}), 2 * sizeof(double));
    assert_memory_equal(figures->deviation, ((double[]){2, 1}), 2 * sizeof(double));
    assert_samples(source, "1 10>0|5 10>1");
}

static void windows_slide_within_a_group(void **state)
{
    assert_table(state, SERIES, READING(.window = 2, .group = "run"),
                 "1 2 3 4>0|3 4 5 6>1|7 8 9 10>0");
    assert_table(state, SERIES, READING(.window = 3, .stride = 2, .ignore = "run"),
                 "1 2 3 4 5 6>1|5 6 7 8 9 10>0");
    assert_table(state, SERIES, READING(.window = 1, .stride = 3, .ignore = "run"), "1 2>0|7 8>1");
    assert_table_refused(state, SERIES, READING(.window = 4, .group = "run"),
                         "4 rows of one group");
    assert_table_refused(state, SERIES, READING(.group = "run"), "needs the window option");
}

static void the_models_input_shapes_the_samples(void **state)
{
    nnt_source_options options = READING(.group = "run", .standardise = true);
    options.model = MODEL(2, 1, 3, 2);
    assert_table(state, SERIES, options, "1 2 3 4 5 6>1");
    options.model = MODEL(2, 2, 1, 3);
    NNT_AUTO(nnt_source) channels = open_table(state, SERIES, options);
    assert_samples(channels, "1 3 5 2 4 6>1");
    assert_int_equal(channels->preprocessing->standardisation->stride, 3);
    assert_table(state, SERIES, (nnt_source_options){.known = channels->preprocessing},
                 "1 3 5 2 4 6>1");

    options = (nnt_source_options){.model = MODEL(2, 1, 2, 2)};
    NNT_AUTO(nnt_source) pixels = open_table(state, "label,a,b,c,d\n1,2,3,4,5\n", options);
    assert_string_equal(nnt_shape_format(&pixels->fields[0].shape).text, "(1, 2, 2)");
    assert_table_refused(state, "label,a,b,c\n1,2,3,4\n", options, "its 3 input columns");
}

static void a_sample_knows_its_rows(void **state)
{
    NNT_AUTO(nnt_source) source = open_table(state, "x,y\n1,0\n2,0\n\n3,1\n", READING(.window = 2));
    nnt_error err;
    float records[6];
    assert_ok(nnt_source_read(source, 2, records, &err), err);
    assert_contains(source->origin(source, 0), "table.csv, rows 2 to 3");
    assert_contains(source->origin(source, 1), "table.csv, rows 3 to 5");
}

static size_t allocations_for(void **state, int n_rows)
{
    NNT_AUTO_FREE char *text = NULL;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    fputs("x;y\r\n", out);
    for (int i = 0; i < n_rows; i++)
        fprintf(out, "%d,5;%s\r\n", i, i + 1 < n_rows ? "tea" : "café");
    fclose(out);

    size_t before = nnt_allocation_count();
    NNT_AUTO(nnt_source) source = open_table(state, text, PLAIN);
    assert_int_equal(source->samples, n_rows);
    assert_string_equal(source->preprocessing->classes[0], "café");
    for (int i = 0; i < n_rows; i++) {
        nnt_error err;
        float record[2];
        assert_ok(nnt_source_read(source, 1, record, &err), err);
        assert_true(record[0] == (float)i + 0.5F);
    }
    return nnt_allocation_count() - before;
}

static void ten_times_the_rows_take_no_more_allocations(void **state)
{
    size_t few = allocations_for(state, 3000);
    /* The fixture's own region may grow by a block. */
    assert_true(allocations_for(state, 30000) <= few + 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(columns_are_chosen_by_name),
        cmocka_unit_test(a_doubtful_choice_of_columns_is_explained),
        cmocka_unit_test(later_files_follow_what_is_known),
        cmocka_unit_test(names_that_are_numbers_are_known_again),
        cmocka_unit_test(numbers_are_class_numbers_or_targets),
        cmocka_unit_test(listed_classes_number_any_labels),
        cmocka_unit_test(a_slip_in_a_label_makes_no_class),
        cmocka_unit_test(standardisation_is_measured_and_values_stay_raw),
        cmocka_unit_test(windows_slide_within_a_group),
        cmocka_unit_test(the_models_input_shapes_the_samples),
        cmocka_unit_test(a_sample_knows_its_rows),
        cmocka_unit_test(ten_times_the_rows_take_no_more_allocations),
    };
    return cmocka_run_group_tests(tests, scratch_setup, nnt_test_daemon_teardown);
}
