/* Parses the command line. */
#include "client/nntctl/arguments.h"

#include <popt.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/parse.h"
#include "base/suggest.h"

typedef struct poptContext_s popt_context;
NNT_DEFINE_AUTO(popt_context, poptFreeContext)

/* Options in the form that popt takes. Each row's `val` is its index plus one. */
typedef struct {
    const ctl_option **options;
    struct poptOption *rows;
    size_t count;
} option_table;

const char *ctl_given(const ctl_call *call, const ctl_option *option)
{
    for (size_t i = call->n_given; i-- > 0;) {
        if (call->given[i].option == option)
            return call->given[i].value;
    }
    return NULL;
}

static size_t count_options(const ctl_option *const *options)
{
    size_t count = 0;
    while (options && options[count])
        count++;
    return count;
}

static void add_rows(option_table *table, const ctl_option *const *options)
{
    for (; options && *options; options++) {
        table->options[table->count] = *options;
        table->rows[table->count] = (struct poptOption){
            .longName = (*options)->name,
            .shortName = (*options)->letter,
            .argInfo = (*options)->type == CTL_FLAG ? POPT_ARG_NONE : POPT_ARG_STRING,
            .val = (int)table->count + 1,
        };
        table->count++;
    }
}

static int make_table(ctl_call *call, option_table *table, nnt_error *err)
{
    const ctl_option *const *own = call->command ? call->command->options : NULL;
    size_t count = count_options(own) + count_options(ctl_global_options);
    table->options = nnt_region_alloc(&call->region, count, sizeof *table->options);
    table->rows = nnt_region_alloc(&call->region, count + 1, sizeof *table->rows);
    if (!table->options || !table->rows)
        return nnt_fail_memory(err);
    add_rows(table, own);
    add_rows(table, ctl_global_options);
    return 0;
}

/* What the value should have been, or NULL if it is fine. */
static const char *find_fault(ctl_option_type type, const char *value)
{
    uint64_t whole;
    double decimal;
    switch (type) {
    case CTL_FLAG:
        return NULL;
    case CTL_TEXT:
        return *value ? NULL : "a value";
    case CTL_WHOLE_NUMBER:
        return nnt_parse_u64(value, &whole) ? NULL : "a whole number";
    case CTL_COUNT:
        return nnt_parse_u64(value, &whole) && whole > 0 ? NULL : "a whole number from 1";
    case CTL_DECIMAL:
        return nnt_parse_double(value, &decimal) ? NULL : "a number";
    case CTL_SIZE:
        return nnt_parse_size(value, &whole) ? NULL : NNT_SIZE_EXPECTED;
    case CTL_SETTING:
        return *value != '=' && strchr(value, '=') ? NULL : "KEY=VALUE";
    }
    return NULL;
}

static int take_option(ctl_call *call, const ctl_option *option, const char *value, nnt_error *err)
{
    const char *expected = find_fault(option->type, value);
    if (expected)
        return nnt_fail(err, -EINVAL, "--%s takes %s, not \"%s\"", option->name, expected, value);

    const char *copy = nnt_region_format(&call->region, "%s", value);
    const char *meaning = option->type == CTL_FLAG ? "true" : value;
    const char *word =
        option->key ? nnt_region_format(&call->region, "%s=%s", option->key, meaning) : copy;
    if (!copy || !word)
        return nnt_fail_memory(err);
    call->given[call->n_given++] = (ctl_given_option){option, copy};
    if (option->key || option->type == CTL_SETTING)
        call->options[call->n_options++] = word;
    return 0;
}

static int reject_option(const option_table *table, const char *typed, int popt_error,
                         nnt_error *err)
{
    if (popt_error != POPT_ERROR_BADOPT)
        return nnt_fail(err, -EINVAL, "%s: %s", typed, poptStrerror(popt_error));

    char name[64];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(typed, "="), typed);
    nnt_suggestion suggestion = {.word = name + strspn(name, "-")};
    for (size_t i = 0; i < table->count; i++)
        nnt_suggestion_offer(&suggestion, table->options[i]->name);
    if (!suggestion.nearest)
        return nnt_fail(err, -EINVAL, "unknown option %s", name);
    return nnt_fail(err, -EINVAL, "unknown option %s; did you mean --%s?", name,
                    suggestion.nearest);
}

static int keep_leftovers(ctl_call *call, const char **leftovers, nnt_error *err)
{
    for (call->n_arguments = 0; leftovers && *leftovers; leftovers++) {
        const char *copy = nnt_region_format(&call->region, "%s", *leftovers);
        if (!copy)
            return nnt_fail_memory(err);
        call->arguments[call->n_arguments++] = copy;
    }
    call->arguments[call->n_arguments] = NULL;
    return 0;
}

/* Takes the options out of the call's arguments. Until the command is known, so are only the
 * global options, and the search stops at the first other word. */
static int take_options(ctl_call *call, nnt_error *err)
{
    option_table table = {0};
    NNT_TRY(make_table(call, &table, err));
    unsigned flags = POPT_CONTEXT_KEEP_FIRST | POPT_CONTEXT_NO_EXEC;
    if (!call->command)
        flags |= POPT_CONTEXT_POSIXMEHARDER;
    NNT_AUTO(popt_context)
    popt = poptGetContext(NULL, (int)call->n_arguments, call->arguments, table.rows, flags);
    if (!popt)
        return nnt_fail_memory(err);

    int row;
    while ((row = poptGetNextOpt(popt)) > 0) {
        NNT_AUTO_FREE char *value = poptGetOptArg(popt);
        NNT_TRY(take_option(call, table.options[row - 1], value ? value : "", err));
    }
    if (row != -1)
        return reject_option(&table, poptBadOption(popt, POPT_BADOPTION_NOALIAS), row, err);
    return keep_leftovers(call, poptGetArgs(popt), err);
}

static int reject_command(const char *group, const char *word, nnt_error *err)
{
    nnt_suggestion suggestion = {.word = word};
    for (const ctl_command *const *row = ctl_commands; *row; row++) {
        const ctl_command *command = *row;
        if (ctl_command_is_in(command, group))
            nnt_suggestion_offer(&suggestion, command->name);
        else if (!group && strcmp(command->name, word) == 0)
            return nnt_fail(err, -EINVAL, "unknown command \"%s\"; did you mean \"%s %s\"?", word,
                            command->group, word);
        else if (!group)
            nnt_suggestion_offer(&suggestion, command->group);
    }
    return nnt_fail(err, -EINVAL, "unknown command \"%s\"%s", word, suggestion.hint);
}

/* Narrows the call down by one word: to a group, or to a command. */
static int take_command_word(ctl_call *call, const char *word, nnt_error *err)
{
    if (strcmp(word, "help") == 0)
        return take_option(call, &ctl_option_help, "", err);

    for (const ctl_command *const *row = ctl_commands; *row; row++) {
        if (ctl_command_is_in(*row, call->group) && strcmp((*row)->name, word) == 0) {
            call->command = *row;
            return 0;
        }
        if (!call->group && ctl_command_is_in(*row, word)) {
            call->group = (*row)->group;
            return 0;
        }
    }
    return reject_command(call->group, word, err);
}

static int check_call(ctl_call *call, nnt_error *err)
{
    const ctl_command *command = call->command;
    if (!command)
        return nnt_fail(err, -EINVAL, "a command is missing");
    if (call->n_arguments < command->min_arguments)
        return nnt_fail(err, -EINVAL, "too few arguments; expected %s", command->arguments);
    if (call->n_arguments > command->max_arguments)
        return nnt_fail(err, -EINVAL, "unexpected argument \"%s\"",
                        call->arguments[command->max_arguments]);

    if (command->id_argument) {
        const char *id = call->arguments[command->id_argument - 1];
        if (!nnt_parse_u64(id, &call->id))
            return nnt_fail(err, -EINVAL, "an id is a whole number, not \"%s\"", id);
    }
    if (command->implied)
        call->options[call->n_options++] = command->implied;
    return command->check ? command->check(call, err) : 0;
}

/* Sizes the call's lists for the worst case, in which each letter is an option, as in -abc. */
static int start_call(ctl_call *call, size_t n_words, const char **words, nnt_error *err)
{
    size_t most_options = 2; /* An implied one, and the end of the list. */
    for (size_t i = 0; i < n_words; i++)
        most_options += strlen(words[i]);
    call->given = nnt_region_alloc(&call->region, most_options, sizeof *call->given);
    call->options = nnt_region_alloc(&call->region, most_options, sizeof *call->options);
    call->arguments = nnt_region_alloc(&call->region, n_words + 1, sizeof *call->arguments);
    if (!call->given || !call->options || !call->arguments)
        return nnt_fail_memory(err);

    for (size_t i = 0; i < n_words; i++) {
        call->arguments[call->n_arguments++] = words[i];
        /* Noted early, so that a mistake before it is reported in JSON too. */
        call->json |= strcmp(words[i], "--json") == 0;
    }
    return 0;
}

int ctl_parse(ctl_call *call, size_t n_words, const char **words, nnt_error *err)
{
    NNT_TRY(start_call(call, n_words, words, err));
    NNT_TRY(take_options(call, err));
    while (!call->command && call->n_arguments > 0) {
        call->n_arguments--;
        NNT_TRY(take_command_word(call, *call->arguments++, err));
        NNT_TRY(take_options(call, err));
    }

    call->json = ctl_given(call, &ctl_option_json);
    if (ctl_given(call, &ctl_option_help) || ctl_given(call, &ctl_option_version))
        return 0;
    return check_call(call, err);
}
