/* Which sections a model's backbones add, and which backbones are refused. */
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/lib/backbone.h"
#include "client/lib/ini_lines.h"
#include "tests/client/fixture.h"

#define text_of(scratch, ...) nnt_region_format(&(scratch)->region, __VA_ARGS__)

/* Gives each section as depth:name. */
static int outline(nnt_test_daemon *scratch, const char *text, const char **found, nnt_error *err)
{
    const char *path = nnt_test_write_text(scratch, "model.ini", text);
    Nnt__Pb__Description *description;
    nnt_ini_warnings warnings = {0};
    NNT_TRY(nnt_description_read(path, &scratch->region, &description, &warnings, err));
    NNT_TRY(
        nnt_backbones_insert(description, path, scratch->folder, &scratch->region, &warnings, err));
    *found = "";
    for (size_t i = 0; i < description->n_sections; i++) {
        const Nnt__Pb__Section *section = description->sections[i];
        *found = text_of(scratch, "%s%s%u:%s", *found, i ? " " : "", section->depth, section->name);
    }
    return 0;
}

static void expect_outline(nnt_test_daemon *scratch, const char *text, const char *expected)
{
    nnt_error err;
    const char *found = "";
    assert_ok(outline(scratch, text, &found, &err), err);
    assert_string_equal(found, expected);
}

static void expect_refusal(nnt_test_daemon *scratch, const char *text, const char *place,
                           const char *cause)
{
    nnt_error err;
    const char *found;
    assert_refused(outline(scratch, text, &found, &err), err, place);
    assert_contains(err.message, cause);
}

static void layers_follow_the_section_that_names_them(void **state)
{
    assert_int_equal(mkdir(nnt_test_path(*state, "parts"), 0700), 0);
    nnt_test_write_text(*state, "parts/outer.ini",
                        "[Model]\nloss=mse\n[a]\n[inner]\nbackbone=parts/inner.INI\n"
                        "[Train_Set]\n[dataset]\n[optimizer]\n[c]\n");
    nnt_test_write_text(*state, "parts/inner.INI", "[b]\n");
    expect_outline(*state,
                   "[model]\n[x]\nBackBone=parts/outer.ini\n[y]\nbackbone=parts/inner.INI\n",
                   "0:model 0:x 1:a 1:inner 2:b 1:c 0:y 1:b");
}

static void a_repeated_section_has_its_last_backbone_at_its_first_place(void **state)
{
    nnt_test_write_text(*state, "b.ini", "[b]\n");
    expect_outline(*state, "[x]\nbackbone=missing.ini\n[y]\n[X]\nbackbone=b.ini\n", "0:x 1:b 0:y");
}

static void a_cycle_is_refused_however_it_is_spelt(void **state)
{
    expect_refusal(*state, "[x]\nbackbone=./model.ini\n", "model.ini:2: [x] backbone",
                   "includes itself");
    nnt_test_write_text(*state, "a.ini", "[a]\nbackbone=b.ini\n");
    nnt_test_write_text(*state, "b.ini", "\n[b]\nbackbone=link.ini\n");
    assert_int_equal(symlink("a.ini", nnt_test_path(*state, "link.ini")), 0);
    expect_refusal(*state, "[x]\nbackbone=a.ini\n", "b.ini:3: [b] backbone", "includes itself");
}

static void what_is_no_ini_file_with_layers_is_refused(void **state)
{
    const char *place = "model.ini:2: [x] backbone";
    expect_refusal(*state, "[x]\nbackbone=net.pt\n", place, "expected the name of an .ini");
    expect_refusal(*state, "[x]\nbackbone=\n", place, "expected the name of an .ini");
    expect_refusal(*state, "[x]\nbackbone=gone.ini\n", place, "gone.ini: No such file");
    assert_int_equal(mkfifo(nnt_test_path(*state, "pipe.ini"), 0600), 0);
    expect_refusal(*state, "[x]\nbackbone=pipe.ini\n", place, "not a regular file");
    nnt_test_write_text(*state, "bare.ini", "[model]\n");
    expect_refusal(*state, "[x]\nbackbone=bare.ini\n", place, "has no layers");
    nnt_test_write_text(*state, "broken.ini", "[a]\nunit\n");
    expect_refusal(*state, "[x]\nbackbone=broken.ini\n", place, "broken.ini:2");
}

/* Writes 1.ini to `depth`.ini. Each has `layers` layers, and all but the last name the next twice
 * if `doubles`, or else once. */
static void write_chain(nnt_test_daemon *scratch, int depth, int layers, bool doubles)
{
    const char *body = "";
    for (int i = 0; i < layers; i++)
        body = text_of(scratch, "%s[l%d]\n", body, i);
    for (int level = 1; level <= depth; level++) {
        const char *text = body;
        for (int i = 0; level < depth && i <= doubles; i++)
            text = text_of(scratch, "%s[s%d]\nbackbone=%d.ini\n", text, i, level + 1);
        nnt_test_write_text(scratch, text_of(scratch, "%d.ini", level), text);
    }
}

static void depth_and_size_are_limited(void **state)
{
    nnt_test_daemon *scratch = *state;
    const char *model = "[x]\nbackbone=1.ini\n";
    nnt_error err;
    const char *found;
    write_chain(scratch, NNT_BACKBONE_MAX_DEPTH, 1, false);
    assert_ok(outline(scratch, model, &found, &err), err);
    write_chain(scratch, NNT_BACKBONE_MAX_DEPTH + 1, 1, false);
    expect_refusal(scratch, model, "16.ini:3", "limit of 16 deep");
    write_chain(scratch, NNT_BACKBONE_MAX_DEPTH, 200, true);
    expect_refusal(scratch, model, ".ini:", "at most 4096 sections");

    const char *large = text_of(scratch, "[a]\n#%*s", NNT_INI_MAX_BYTES / 2, "");
    nnt_test_write_text(scratch, "large.ini", large);
    expect_refusal(scratch, "[x]\nbackbone=large.ini\n[y]\nbackbone=large.ini\n", "[y] backbone",
                   "limit of 8 MiB");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(layers_follow_the_section_that_names_them),
        cmocka_unit_test(a_repeated_section_has_its_last_backbone_at_its_first_place),
        cmocka_unit_test(a_cycle_is_refused_however_it_is_spelt),
        cmocka_unit_test(what_is_no_ini_file_with_layers_is_refused),
        cmocka_unit_test(depth_and_size_are_limited),
    };
    return cmocka_run_group_tests(tests, scratch_setup, nnt_test_daemon_teardown);
}
