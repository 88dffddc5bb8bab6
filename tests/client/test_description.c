/* The INI reader, on the forms that people's files take. */
#include <stdio.h>

#include "client/lib/description.h"
#include "client/lib/ini_lines.h"
#include "tests/client/fixture.h"

#define PLAIN "[model] loss=mse [fc] unit=3 shape=1:2"

static int read_bytes(nnt_test_daemon *scratch, const char *text, size_t size_bytes,
                      Nnt__Pb__Description **description, nnt_error *err)
{
    const char *path = nnt_test_write(scratch, "model.ini", text, size_bytes);
    return nnt_description_read(path, &scratch->region, description, &(nnt_ini_warnings){0}, err);
}

static Nnt__Pb__Description *parse(nnt_test_daemon *scratch, const char *text)
{
    nnt_error err;
    Nnt__Pb__Description *description = NULL;
    assert_ok(read_bytes(scratch, text, strlen(text), &description, &err), err);
    assert_non_null(description);
    return description;
}

static void assert_reads_as(nnt_test_daemon *scratch, const char *text, const char *expected)
{
    const Nnt__Pb__Description *description = parse(scratch, text);
    const char *found = "";
    for (size_t i = 0; i < description->n_sections; i++) {
        const Nnt__Pb__Section *section = description->sections[i];
        found = nnt_region_format(&scratch->region, "%s%s[%s]", found, i ? " " : "", section->name);
        for (size_t j = 0; j < section->n_settings; j++)
            found = nnt_region_format(&scratch->region, "%s %s=%s", found,
                                      section->settings[j]->key, section->settings[j]->value);
    }
    assert_string_equal(found, expected);
}

static void every_form_of_a_file_reads_the_same(void **state)
{
    static const char *const forms[] = {
        "[model]\nloss = mse\n\n[fc]\nunit = 3\nshape = 1:2\n",
        "[model]\nloss=mse\n[fc]\nunit=3\nshape=1:2",
        "[model]\r\nloss = mse\r\n\r\n[fc]\r\nunit = 3\r\nshape = 1:2\r\n",
        "[model]\rloss = mse\r[fc]\runit = 3\rshape = 1:2\r",
        "\xEF\xBB\xBF[model]\nloss = mse\n\xEF\xBB\xBF[fc]\nunit = 3\nshape = 1:2\n",
        "  [ model ]  \n\tloss\t=\tmse\t\n [fc]\n    unit = 3\n      shape = 1:2  \n",
        "# a\n; b\n[model] # c\nloss = mse # it's d\n[fc];e\nunit = 3; f\nshape = 1:2#g | h=1\n",
        "[model]\nloss = \"mse\" ; a\n[fc]\nunit = '3'\nshape = \"1:2\"\n",
        "[model]\nloss = \\\n  mse\n[fc]\nunit = 3\nshape = 1:\\ \r\n   2\\",
        "[model]\n# in C:\\models\\\nloss = mse # D:\\\n[fc]\nunit = 3\nshape = 1:2\n",
        "[model]\nloss = mse |\n[fc]\nunit = 3 | shape = 1:2\n",
        "[model]\n\xC2\xA0loss\xC2\xA0=\xC2\xA0mse\n[fc]\nunit = 3\nshape = 1:2\n",
        "[model]\nloss: mse\n[fc]\nunit: 3\nshape: 1:2\n",
        "Our first model\nversion 2\n\n[model]\nloss = mse\n[fc]\nunit = 3\nshape = 1:2\n",
        "[model]\r\nloss = mse\n \t\n[fc]\runit = 3;4\r\nshape = 1:2\n\n\n",
        "[model]\r\nloss = mse\r\n[fc]\r\nunit = 3\r\nshape = 1:2\r\n\x1A",
        "[model]\n# caf\xE9\nloss = mse\n[fc]\nunit = 3\nshape = 1:2\n",
    };
    for (size_t i = 0; i < NNT_COUNT(forms); i++)
        assert_reads_as(*state, forms[i], PLAIN);
}

static void utf16_reads_in_either_byte_order(void **state)
{
    static const uint16_t text[] = u"\uFEFF[größe]\r\n\r\nunit = 3\r\n";
    for (size_t low = 0; low < 2; low++) {
        char bytes[sizeof text - sizeof *text];
        for (size_t i = 0; i < sizeof bytes / 2; i++) {
            bytes[2 * i + low] = (char)(text[i] & 0xff);
            bytes[2 * i + 1 - low] = (char)(text[i] >> 8);
        }
        nnt_error err;
        Nnt__Pb__Description *description = NULL;
        assert_ok(read_bytes(*state, bytes, sizeof bytes, &description, &err), err);
        assert_non_null(description);
        const Nnt__Pb__Section *section = description->sections[0];
        assert_string_equal(section->name, "größe");
        assert_string_equal(section->settings[0]->value, "3");
        assert_int_equal(section->settings[0]->line, 3);
    }
}

static void quotes_protect_comment_marks(void **state)
{
    assert_reads_as(*state, "[a]\nx = \"b#c ;d\" # e\ny = it's\nz = 'p', \"q\"\n",
                    "[a] x=b#c ;d y=it's z=p, q");
}

static void repeats_case_and_empty_things_are_left_for_the_runner(void **state)
{
    assert_reads_as(*state, "[A]\n[b]\nK = 1\nK = 2\n[A]\nv =\n[c]", "[A] [b] K=1 K=2 [A] v= [c]");
}

static void keys_know_their_file_and_line(void **state)
{
    Nnt__Pb__Section *section =
        parse(*state, "# x\r\n\r\n[a]\nk = 1,\\\n2\nl = 1|m = 2")->sections[0];
    assert_string_equal(section->file, nnt_test_path(*state, "model.ini"));
    assert_int_equal(section->line, 3);
    assert_int_equal(section->settings[0]->line, 4);
    assert_int_equal(section->settings[1]->line, 6);
    assert_int_equal(section->settings[2]->line, 6);
}

static void lines_and_names_are_whole_up_to_the_limit(void **state)
{
    nnt_test_daemon *scratch = *state;
    int longest = NNT_INI_LINE_MAX_BYTES - 2;
    char *text = nnt_region_format(&scratch->region, "[%0500d]\nk=%0*d\nl=2", 1, longest, 1);
    Nnt__Pb__Section *section = parse(scratch, text)->sections[0];
    assert_int_equal(strlen(section->name), 500);
    assert_int_equal(section->n_settings, 2);
    assert_int_equal(strlen(section->settings[0]->value), longest);

    nnt_error err;
    Nnt__Pb__Description *description;
    text = nnt_region_format(&scratch->region, "[a]\nk=%0*d", longest + 1, 1);
    assert_refused(read_bytes(scratch, text, strlen(text), &description, &err), err,
                   "model.ini:2: the line is over the limit");
}

static void mistakes_are_named_with_their_line(void **state)
{
    static const char *const cases[][2] = {
        {"[a]\nunit 3\nk=1", "model.ini:2: expected [section] or key = value, found \"unit 3\""},
        {"[a]\nk = 1 | 2\n", "model.ini:2: expected [section] or key = value, found \"2\""},
        {"\nk = 1\n[a]\n", "model.ini:2: expected a [section] before the first key"},
        {"[a]\n = 1\n", "model.ini:2: expected a key"},
        {"[a]\n[b\n", "model.ini:2: expected a section's name"},
        {"[a] k = 1\n", "model.ini:1: expected a section's name"},
        {"[ ]\n", "model.ini:1: expected a section's name"},
        {"[a]\nk = \"b\nl = 2\"\n", "model.ini:2: the quote \" is never closed"},
        {"a,b\n1,2\n", "model.ini is not an INI file"},
        {"model]\nk = 1\n[a]\n", "model.ini:2: expected a [section] before the first key"},
        {"# nothing\n", "model.ini is empty"},
    };
    for (size_t i = 0; i < NNT_COUNT(cases); i++) {
        nnt_error err;
        Nnt__Pb__Description *description;
        assert_refused(read_bytes(*state, cases[i][0], strlen(cases[i][0]), &description, &err),
                       err, cases[i][1]);
    }
}

static void what_is_not_text_is_named_as_such(void **state)
{
    nnt_test_daemon *scratch = *state;
    nnt_error err;
    Nnt__Pb__Description *description;
    assert_refused(read_bytes(scratch, "\xFF\xFE[\0a\0]", 7, &description, &err), err,
                   "cannot read");
    assert_refused(read_bytes(scratch, "\x08\x07\0\0", 4, &description, &err), err, "is a binary");
    assert_refused(nnt_description_read(scratch->folder, &scratch->region, &description,
                                        &(nnt_ini_warnings){0}, &err),
                   err, "Is a directory");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_form_of_a_file_reads_the_same),
        cmocka_unit_test(utf16_reads_in_either_byte_order),
        cmocka_unit_test(quotes_protect_comment_marks),
        cmocka_unit_test(repeats_case_and_empty_things_are_left_for_the_runner),
        cmocka_unit_test(keys_know_their_file_and_line),
        cmocka_unit_test(lines_and_names_are_whole_up_to_the_limit),
        cmocka_unit_test(mistakes_are_named_with_their_line),
        cmocka_unit_test(what_is_not_text_is_named_as_such),
    };
    return cmocka_run_group_tests(tests, scratch_setup, nnt_test_daemon_teardown);
}
