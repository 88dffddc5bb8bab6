/* The layers command: the reference of layer types, as text, JSON or Markdown. */
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/checked.h"
#include "base/suggest.h"
#include "client/nntctl/arguments.h"
#include "client/nntctl/json.h"
#include "client/nntctl/results.h"
#include "client/nntctl/text.h"

#define COMMON_TITLE "Keys of every layer"
#define WEIGHT_TITLE "Keys of weighted layers"

static const ctl_option option_markdown = {
    .name = "markdown",
    .help = "print Markdown",
};

static json_t *key_json(const void *item)
{
    const nnt_key_info *key = item;
    return CTL_JSON(
        {"name", ctl_json_text(key->name)}, {"doc", ctl_json_text(key->doc)},
        {"kind", ctl_json_text(key->kind)}, {"required", json_boolean(key->required)},
        {"default", *key->default_value ? ctl_json_text(key->default_value) : json_null()},
        {"choices", ctl_json_texts(key->choices, key->n_choices)});
}

static json_t *type_json(const void *item)
{
    const nnt_layer_type_info *type = item;
    return CTL_JSON({"type", ctl_json_text(type->type)}, {"doc", ctl_json_text(type->doc)},
                    {"weighted", json_boolean(type->weighted)},
                    {"keys", ctl_json_list(type->keys, type->n_keys, key_json)});
}

/* `only` is NULL for every type, here and below. */
static json_t *reference_json(const nnt_layer_type_list *all, const nnt_layer_type_info *only)
{
    json_t *json = only ? type_json(only)
                        : CTL_JSON({"layers", ctl_json_list(all->items, all->count, type_json)});
    size_t n_weight_keys = !only || only->weighted ? all->n_weight_keys : 0;
    json = ctl_json_with(json, "weight_keys",
                         ctl_json_list(all->weight_keys, n_weight_keys, key_json));
    return ctl_json_with(json, "common_keys",
                         ctl_json_list(all->common_keys, all->n_common_keys, key_json));
}

static void print_escaped(const char *text)
{
    for (; *text; text++) {
        if (strchr("\\|*<[", *text))
            putchar('\\');
        putchar(*text);
    }
}

static void print_key_row(const nnt_key_info *key)
{
    printf("| `%s` | ", key->name);
    for (size_t i = 0; i < key->n_choices; i++)
        printf("%s`%s`", i ? ", " : "", key->choices[i]);
    if (key->n_choices == 0)
        print_escaped(key->kind);
    if (*key->default_value)
        printf(" | `%s` | ", key->default_value);
    else
        printf(" | %s | ", key->required ? "required" : "");
    print_escaped(key->doc);
    puts(" |");
}

static void print_key_table(nnt_key_info *const *keys, size_t count)
{
    if (count > 0)
        puts("\n| Key | Value | Default | Meaning |\n|---|---|---|---|");
    for (size_t i = 0; i < count; i++)
        print_key_row(keys[i]);
}

static void print_type_markdown(const nnt_layer_type_info *type)
{
    printf("## %s\n\n", type->type);
    print_escaped(type->doc);
    puts(type->weighted ? "\n\nIt has the [keys of weighted layers](#keys-of-weighted-layers)."
                        : "");
    print_key_table(type->keys, type->n_keys);
    putchar('\n');
}

static void print_markdown(const nnt_layer_type_list *all, const nnt_layer_type_info *only)
{
    if (!only)
        puts(
            "# Layers\n\n"
            "<!-- Made by `./dev docs` from the layer table. Edit a layer's definition instead. "
            "-->\n\n"
            "A layer is a section of a model's INI file. It has the keys of its `type`, and the\n"
            "[keys of every layer](#keys-of-every-layer). `nntctl layers TYPE` prints the same.\n");
    for (size_t i = 0; i < all->count; i++) {
        if (!only || only == all->items[i])
            print_type_markdown(all->items[i]);
    }
    if (!only || only->weighted) {
        puts("## " WEIGHT_TITLE);
        print_key_table(all->weight_keys, all->n_weight_keys);
        putchar('\n');
    }
    puts("## " COMMON_TITLE);
    print_key_table(all->common_keys, all->n_common_keys);
}

static void say_key(const nnt_key_info *key)
{
    ctl_phrase choices = {0};
    for (size_t i = 0; i < key->n_choices; i++)
        ctl_phrase_add(&choices, "%s%s", i ? ", " : "one of ", key->choices[i]);
    if (*key->default_value)
        ctl_say("  %s (%s): %s", key->name, key->default_value, key->doc);
    else
        ctl_say("  %s%s: %s", key->name, key->required ? " (required)" : "", key->doc);
    ctl_say("      %s", key->n_choices ? choices.text : key->kind);
}

static void say_keys(const char *title, nnt_key_info *const *keys, size_t count)
{
    if (count > 0)
        printf("\n%s:\n", title);
    for (size_t i = 0; i < count; i++)
        say_key(keys[i]);
}

static void say_type(const nnt_layer_type_list *all, const nnt_layer_type_info *type)
{
    ctl_say("%s: %s", type->type, type->doc);
    say_keys("Keys, with their defaults", type->keys, type->n_keys);
    say_keys(WEIGHT_TITLE, all->weight_keys, type->weighted ? all->n_weight_keys : 0);
    say_keys(COMMON_TITLE, all->common_keys, all->n_common_keys);
}

static void say_types(const nnt_layer_type_list *all)
{
    size_t width = 0;
    for (size_t i = 0; i < all->count; i++)
        width = nnt_max(width, strlen(all->items[i]->type));
    for (size_t i = 0; i < all->count; i++)
        ctl_say("%-*s  %s", (int)width, all->items[i]->type, all->items[i]->doc);
    puts("\n\"nntctl layers TYPE\" lists the keys of one.");
}

static int find_type(const nnt_layer_type_list *all, const char *name,
                     const nnt_layer_type_info **type, nnt_error *err)
{
    nnt_suggestion suggestion = {.word = name};
    for (size_t i = 0; i < all->count; i++) {
        if (strcasecmp(all->items[i]->type, name) == 0) {
            *type = all->items[i];
            return 0;
        }
        nnt_suggestion_offer(&suggestion, all->items[i]->type);
    }
    return nnt_fail(err, -ENOENT, "there is no layer type \"%s\"%s", name, suggestion.hint);
}

static int describe_layers(const ctl_call *call, nnt_error *err)
{
    NNT_AUTO(nnt_layer_type_list) all = NULL;
    NNT_TRY(nnt_list_layer_types(call->client, &all, err));
    const nnt_layer_type_info *only = NULL;
    if (call->n_arguments > 0)
        NNT_TRY(find_type(all, call->arguments[0], &only, err));

    if (call->json)
        return ctl_json_print(reference_json(all, only), err);
    if (ctl_given(call, &option_markdown))
        print_markdown(all, only);
    else if (only)
        say_type(all, only);
    else
        say_types(all);
    return 0;
}

static int check_layers(const ctl_call *call, nnt_error *err)
{
    if (call->json && ctl_given(call, &option_markdown))
        return nnt_fail(err, -EINVAL, "give either --json or --markdown, not both");
    return 0;
}

const ctl_command ctl_layers = {
    .name = "layers",
    .arguments = "[TYPE]",
    .max_arguments = 1,
    .summary = "List the types of layer, or the keys of one",
    .options = CTL_OPTIONS(&option_markdown),
    .check = check_layers,
    .run = describe_layers,
};
