/* The forms in which people and spreadsheets save a table, and the faults that they leave. */
#include "client/lib/data/table/rows.h"
#include "tests/client/tables.h"

#define HEADER "a,b,label\n"
#define ROWS "1.5,1200.25,cat\n-2,3,café\n"
#define SAMPLES "1.5 1200.25>cat|-2 3>café"

static void every_ordinary_form_gives_the_same_samples(void **state)
{
    static const char *const forms[] = {
        HEADER ROWS,
        "\ufeff" HEADER ROWS,
        HEADER "1.5,1200.25,cat\n-2,3,caf\xe9\n",
        "a,b,label\r\n1.5,1200.25,cat\r\n-2,3,café\r\n",
        "a,b,label\r1.5,1200.25,cat\r-2,3,café\r",
        "a,b,label\r\n1.5,1200.25,cat\n-2,3,café",
        HEADER ROWS "\x1a",
        HEADER "1.5,1200.25,cat\n-2,3,\"café\"\x1a\x1a",
        "a;b;label\n1.5;1200.25;cat\n-2;3;café\n",
        "a\tb\tlabel\n1.5\t1200.25\tcat\n-2\t3\tcafé\n",
        "a|b|label\n1.5|1200.25|cat\n-2|3|café\n",
        "  a        b  label\n1.5  1200.25  cat \n -2        3  café\n",
        "a;b;label\n1,5;1200,25;cat\n-2;3;café\n",
        HEADER "\"1,5\",\"1200,25\",cat\n-2,3,café\n",
        HEADER "1.5,\"1,200.25\",cat\n-2,3,café\n",
        "a;b;label\n1,5;1.200,25;cat\n-2;3;café\n",
        "a;b;label\n1,5;1\u00a0200,25;cat\n-2;3;café\n",
        "a;b;label\n1.5;1'200.25;cat\n-2;3;café\n",
        "sep=;\r\na;b;label\n1,5;1200,25;cat\n-2;3;café\n",
        "\"a\",\"b\",\"label\"\n\"1.5\",\"1200.25\",\"cat\"\n\"-2\",\"3\",\"café\"",
        "A , B , LABEL \n 1.5 , 1200.25\u00a0, \" cat \"\n-2,\t3, café\n",
        HEADER "+15e-1,1.20025E+03,cat\n\u22122.0,3.,café\n",
        "\n" HEADER "\n1.5,1200.25,cat\n   \n,,\n-2,3,café\n,,\n\n",
        "a;b;label\n;;;\n1,5;1200,25;cat\n-2;3;café\n;;;\n",
        "a,b,label,\n1.5,1200.25,cat,\n-2,3,café,,\n",
        "Readings of \"hall 3\" 🌡\n\n" HEADER ROWS,
        "Readings,,\n,,\n" HEADER ROWS,
        "Readings; hall 3, north, upper\n" HEADER ROWS,
        "Device,A7\nRate,100\nGain,2\nExported,2024-01-05\n\n" HEADER ROWS,
        "# logger 2, at 100, 200\n" HEADER ROWS,
        "# " HEADER ROWS,
        "Sensors,,Result\n" HEADER ROWS,
        ",a,b,label\n0,1.5,1200.25,cat\n1,-2,3,café\n",
        "Unnamed: 0,a,b,label\n0,1.5,1200.25,cat\n1,-2,3,café\n",
        "a,,b,label\n1.5,,1200.25,cat\n-2,,3,café\n",
        ("400,410,label\n" ROWS),
        "label,a,b\ncat,1.5,1200.25\ncafé,-2,3\n",
    };
    for (size_t i = 0; i < NNT_COUNT(forms); i++)
        assert_table(state, forms[i], PLAIN, SAMPLES);
}

static void a_table_needs_no_header(void **state)
{
    assert_table(state, ROWS, READING(.label = "3"), SAMPLES);
    assert_table(state, "Readings\n# a comment\n" ROWS, READING(.label = "3"), SAMPLES);
    assert_table(state, "1,5;0\n2,5;1\n", READING(.label = "2"), "1.5>0|2.5>1");
    assert_table(state, "1,y\n2,n\n", READING(.label = "2"), "1>y|2>n");
    assert_table_refused(state, "1,NaN,0\n2,3,1\n", READING(.label = "3"), "row 1, column \"2\"");
    assert_table_refused(state, "1,0\n2,3,1\n4,5,0\n", READING(.label = "3"),
                         "row 1, column \"3\"");
    assert_table_refused(state, "0,1,2,3\n5,6,7,0\n", READING(.label = "4"), "may be a header");
}

static void excels_unicode_text_is_read_under_any_of_the_names(void **state)
{
    static const char text[] = "\xff\xfex\0\t\0y\0\r\0\n\0"
                               "7\0\t\0\xe9\0\r\0\n\0";
    static const char *const names[] = {"t.txt", "t.TSV", "t.tab", "my table (2).Csv"};
    for (size_t i = 0; i < NNT_COUNT(names); i++) {
        nnt_error err;
        NNT_AUTO(nnt_source) source = NULL;
        const char *path = nnt_test_write(*state, names[i], text, sizeof text - 1);
        assert_ok(nnt_source_open(path, &PLAIN, &source, &err), err);
        assert_samples(source, "7>é");
    }
}

static void utf16_without_its_mark_must_be_named(void **state)
{
    /* From its first line's end on, it is a file that starts with an empty line. */
    static const char text[] = "x\0,\0y\0\n\0"
                               "7\0,\0a\0\n\0";
    const char *path = nnt_test_write(*state, "t.csv", text, sizeof text - 1);
    nnt_error err;
    NNT_AUTO(nnt_source) source = NULL;
    assert_int_equal(nnt_source_open(path, &PLAIN, &source, &err), -EILSEQ);
    assert_non_null(strstr(err.message, "UTF-16"));
    assert_ok(nnt_source_open(path, &READING(.encoding = "utf-16le"), &source, &err), err);
    assert_samples(source, "7>a");

    NNT_AUTO(nnt_source) spaced = NULL;
    path = nnt_test_write(*state, "t.csv", text + 6, sizeof text - 7);
    assert_int_equal(nnt_source_open(path, &PLAIN, &spaced, &err), -EILSEQ);
}

static void labels_keep_their_letters_in_any_script(void **state)
{
    assert_table(state, "x,y\n1,naïve\n", PLAIN, "1>naïve");
    assert_table(state, "x,y\n1,µ\n", PLAIN, "1>µ");
    assert_table(state, "x,y\n1,👍\n", PLAIN, "1>👍");
    assert_table(state, "x,y\n1,5 ℃ 👨\u200d💻\n2,정상\n", PLAIN, "1>5 ℃ 👨\u200d💻|2>정상");
    assert_table(state, "x,y\n1,猫\n2,кот\n", PLAIN, "1>猫|2>кот");
    assert_table(state, "x,y\n1,\"a, \"\"b\"\"\"\n2,5\" disk\n", PLAIN, "1>a, \"b\"|2>5\" disk");
}

static void assert_last_class(void **state, const char *text, const char *expected)
{
    NNT_AUTO(nnt_source) source = open_table(state, text, PLAIN);
    assert_int_equal(source->preprocessing->n_classes, 2);
    assert_string_equal(source->preprocessing->classes[1], expected);
}

static void the_end_of_a_long_table_is_read_as_its_start_is(void **state)
{
    static const char *const endings[][2] = {
        {"thé\n", "thé"},     {"🙂\n", "🙂"},   {"th\xe9\n", "thé"},
        {"~{a~}\n", "~{a~}"}, {"tea\n\x1a", "tea"},
    };
    /* The last label lies before, across and after the end of a buffer. */
    for (int padding = (32 << 10) - 24; padding < (32 << 10) - 10; padding++) {
        for (size_t i = 0; i < NNT_COUNT(endings); i++) {
            NNT_AUTO_FREE char *text =
                nnt_format("x,y\n1,cat%*s\n2,%s", padding, "", endings[i][0]);
            assert_last_class(state, text, endings[i][1]);
        }
    }
}

static void older_encodings_are_guessed(void **state)
{
    assert_table(state, "x,y\n1,\x9cuf\n2,5 \x80\n", PLAIN, "1>œuf|2>5 €");
    assert_table(state, "x;y\n1\240200,5;a\n", PLAIN, "1200.5>a");
    assert_table(state, "x,y\n1,\xea\xee\xf8\xea\xe0\n2,\xf1\xee\xe1\xe0\xea\xe0\n", PLAIN,
                 "1>кошка|2>собака");
    assert_table_refused(state, "\ufeff" HEADER ROWS "1,2,caf\xe9\n", PLAIN,
                         "row 4 cannot be read as text");
}

static void an_encoding_that_is_named_is_not_guessed(void **state)
{
    assert_table(state, "x;y\n1;\xbf\xf3\xb3ty\n", READING(.encoding = "windows-1250"), "1>żółty");
    assert_table(state, "x;y\n1;a\xf1o\n", READING(.encoding = "latin1"), "1>año");
    assert_table_refused(state, "x;y\n1;a\xf1o\n", READING(.encoding = "utf-8"),
                         "row 2 cannot be read as text");
    assert_table_refused(state, HEADER ROWS, READING(.encoding = "ansi?"), "there is no encoding");
}

static void a_mark_that_may_be_either_is_settled_by_other_cells_or_the_option(void **state)
{
    assert_table(state, "x,y\n1.234,0\n", PLAIN, "1.234>0");
    assert_table(state, "x;y\n1.234;0\n0.125;1\n", PLAIN, "1.234>0|0.125>1");
    assert_table(state, "x;y\n1.234;0\n2,5;1\n", PLAIN, "1234>0|2.5>1");
    assert_table(state, "x;y\n1,234;0\n", PLAIN, "1.234>0");
    assert_table(state, "x\ty\n1.234\t0\n", PLAIN, "1.234>0");
    assert_table(state, "x\ty\n1,234\t0\n", READING(.decimal = "comma"), "1.234>0");
    assert_table(state, "x;y\n1,234;0\n", READING(.decimal = ".", .separator = ";"), "1234>0");
    assert_table_refused(state, "x;y\n7;0\n1.234;0\n", PLAIN, "row 3, column \"x\": \"1.234\" may");
    assert_table_refused(state, "x,y\n\"1,234\",0\n", PLAIN, "set the decimal option");
    assert_table_refused(state, "x;y\n1.5;0\n2,5;0\n", PLAIN, "\"2,5\" is not a number where");
    assert_table_refused(state, HEADER ROWS, READING(.decimal = "x"), "expected point or comma");
    assert_table_refused(state, HEADER ROWS, READING(.separator = "x"), "expected comma, semi");
}

static void a_cell_that_is_no_number_is_reported_by_row_and_column(void **state)
{
    static const char *const cells[] = {"",      "NaN", "n/a",  "inf", "#DIV/0!", "about 3",
                                        "(3)",   "3-",  "0x10", "1e",  "-",       "1 2",
                                        "1.2.3", "３",  "1e39", "-+1", "5%",      "1e999"};
    for (size_t i = 0; i < NNT_COUNT(cells); i++) {
        NNT_AUTO_FREE char *text = nnt_format("Title\r\n\r\n" HEADER ROWS "4,%s,cat\n", cells[i]);
        assert_table_refused(state, text, PLAIN, "row 6, column \"b\": ");
    }
}

static void a_broken_row_is_reported(void **state)
{
    static const char *const faults[][2] = {
        {HEADER ROWS "1,2\n", "row 4, column \"label\": the row ends after 2 of its 3 cells"},
        {HEADER "1,2\n" ROWS, "row 2, column \"label\""},
        {HEADER "1,5,2,5,cat\n", "row 2 has 5 cells, expected 3"},
        {HEADER "1,2,\"cat\n" ROWS, "row 2, column 3: a quote is not closed"},
        {HEADER ROWS "1,2,\"cat\n3,4,\"dog\"\n", "row 4, column 3: a quote is not closed"},
        {HEADER "m,kg,-\n" ROWS, "\"m\" is not a number; remove the row if it holds units"},
        {HEADER "N/A,N/A,cat\n" ROWS, "row 2, column \"a\""},
        {HEADER ROWS HEADER ROWS, "row 4, column \"a\""},
        {HEADER "1,\0322,cat\n", "row 2, column \"b\""},
        {HEADER "1,2,\n", "row 2, column \"label\": the cell is empty"},
        {HEADER "1,2,\"c\nat\"\n", "has a line break"},
        {HEADER "1,2,c\tat\n", "other control"},
        {HEADER "1,2,\033[32mcat\033[0m\n", "other control"},
        {"```csv\n" HEADER ROWS "```\n", "row 5, column \"b\": the row ends after 1"},
        {",a,y\n0,1,2\nTotal,1,2\n", "row 3 holds totals"},
        {HEADER, "no rows below the header"},
        {"\n\n", "the file is empty"},
    };
    for (size_t i = 0; i < NNT_COUNT(faults); i++)
        assert_table_refused(state, faults[i][0], PLAIN, faults[i][1]);
    assert_table_refused(state, "x,note,y\n1,\"two\nlines\",0\n?,,1\n", READING(.ignore = "note"),
                         "row 3, column \"x\"");
}

static void a_row_over_the_limits_is_refused(void **state)
{
    NNT_AUTO_FREE char *text = nnt_calloc(NNT_TABLE_ROW_MAX_BYTES + 2, 1);
    assert_non_null(text);
    memset(text, ',', NNT_TABLE_MAX_COLUMNS);
    assert_table_refused(state, text, READING(.separator = ","), "limit of 65536 columns");
    memset(text, '1', NNT_TABLE_ROW_MAX_BYTES + 1);
    assert_table_refused(state, text, READING(.separator = ","),
                         "row 1 is over the limit of 4 MiB");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_ordinary_form_gives_the_same_samples),
        cmocka_unit_test(a_table_needs_no_header),
        cmocka_unit_test(excels_unicode_text_is_read_under_any_of_the_names),
        cmocka_unit_test(utf16_without_its_mark_must_be_named),
        cmocka_unit_test(labels_keep_their_letters_in_any_script),
        cmocka_unit_test(the_end_of_a_long_table_is_read_as_its_start_is),
        cmocka_unit_test(older_encodings_are_guessed),
        cmocka_unit_test(an_encoding_that_is_named_is_not_guessed),
        cmocka_unit_test(a_mark_that_may_be_either_is_settled_by_other_cells_or_the_option),
        cmocka_unit_test(a_cell_that_is_no_number_is_reported_by_row_and_column),
        cmocka_unit_test(a_broken_row_is_reported),
        cmocka_unit_test(a_row_over_the_limits_is_refused),
    };
    return cmocka_run_group_tests(tests, scratch_setup, nnt_test_daemon_teardown);
}
