/* Completion for the shells, made from the table of commands. */
#include "client/nntctl/complete.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "client/nntctl/command.h"
#include "client/nntctl/results.h"
#include "client/nntctl/text.h"

/* What the words before the last have said. */
typedef struct {
    const char *group;
    const ctl_command *command;
    size_t n_arguments;
    const ctl_option *awaiting; /* The option whose value comes next. */
    bool options_ended;
    const char *socket;
} typed_line;

static void offer(const char *candidate, const char *start)
{
    if (strncmp(candidate, start, strlen(start)) == 0)
        ctl_say("%s", candidate);
}

static void offer_models(nnt_client *client, const char *start)
{
    NNT_AUTO(nnt_model_list) list = NULL;
    nnt_list_models(client, &list, NULL);
    for (size_t i = 0; list && i < list->count; i++)
        offer(list->items[i]->name, start);
}

static void offer_datasets(nnt_client *client, const char *start)
{
    NNT_AUTO(nnt_dataset_list) list = NULL;
    nnt_list_datasets(client, &list, NULL);
    for (size_t i = 0; list && i < list->count; i++)
        offer(list->items[i]->name, start);
}

static void offer_orders(nnt_client *client, const char *start)
{
    NNT_AUTO(nnt_tune_order_list) list = NULL;
    nnt_list_tune_orders(client, &list, NULL);
    for (size_t i = 0; list && i < list->count; i++)
        offer(list->items[i]->name, start);
}

static void offer_runs(nnt_client *client, const char *start)
{
    NNT_AUTO(nnt_run_list) list = NULL;
    nnt_list_runs(client, NULL, &list, NULL);
    for (size_t i = 0; list && i < list->count; i++)
        offer(ctl_phrase_of("%" PRIu64, list->items[i]->id).text, start);
}

/* What a word of the help, such as MODEL, stands for. */
typedef struct {
    const char *word;
    const char *group; /* If it means this only in one group's commands. */
    void (*offer_names)(nnt_client *client, const char *start);
    bool may_be_path;
} placeholder;

static const placeholder placeholders[] = {
    {"MODEL", .offer_names = offer_models},
    {"FROM", .group = "model", .offer_names = offer_models},
    {"NAME", .group = "model", .offer_names = offer_models},
    {"NAME", .group = "dataset", .offer_names = offer_datasets},
    {"NAME", .group = "tune", .offer_names = offer_orders},
    {"ID", .group = "run", .offer_names = offer_runs},
    {"RUN", .offer_names = offer_runs},
    {"D", .offer_names = offer_datasets, .may_be_path = true},
    {"DEST", .may_be_path = true},
    {"DIR", .may_be_path = true},
    {"FILE", .may_be_path = true},
    {"INPUT", .may_be_path = true},
    {"OUT", .may_be_path = true},
    {"PATH", .may_be_path = true},
    {"SOURCE", .may_be_path = true},
};

/* `shown` starts with a word as the help has it, such as [NAME] or INPUT... */
static placeholder find_placeholder(const char *shown, const char *group)
{
    shown += strspn(shown, "[");
    size_t length = strcspn(shown, "]. ");
    for (size_t i = 0; i < NNT_COUNT(placeholders); i++) {
        const placeholder *row = &placeholders[i];
        bool applies = !row->group || (group && strcmp(row->group, group) == 0);
        if (applies && strlen(row->word) == length && strncmp(row->word, shown, length) == 0)
            return *row;
    }
    return (placeholder){0};
}

static void offer_values(const typed_line *line, placeholder wanted, const char *start)
{
    puts(wanted.may_be_path ? "files" : "words");
    nnt_client *client = NULL;
    if (wanted.offer_names &&
        nnt_connect_with(line->socket, NNT_OPTIONS("timeout_ms=2000"), &client, NULL) == 0)
        wanted.offer_names(client, start);
    nnt_disconnect(client);
}

static placeholder value_of(const ctl_option *option)
{
    if (!option || !option->value_name)
        return (placeholder){0};
    return find_placeholder(strcmp(option->name, "model") == 0 ? "MODEL" : option->value_name,
                            NULL);
}

static placeholder next_argument(const typed_line *line)
{
    const ctl_command *command = line->command;
    if (!command->arguments || line->n_arguments >= command->max_arguments)
        return (placeholder){0};
    const char *shown = command->arguments;
    for (size_t i = 0; i < line->n_arguments && strchr(shown, ' '); i++)
        shown = strchr(shown, ' ') + 1;
    /* A name that is being added is none of those that exist. */
    return find_placeholder(shown, strcmp(command->name, "add") == 0 ? NULL : command->group);
}

static void offer_commands(const typed_line *line, const char *start)
{
    puts("words");
    const char *previous = "";
    for (const ctl_command *const *row = ctl_commands; *row; row++) {
        if (line->group && !ctl_command_is_in(*row, line->group))
            continue;
        const char *word = !line->group && (*row)->group ? (*row)->group : (*row)->name;
        if (strcmp(word, previous) != 0)
            offer(word, start);
        previous = word;
    }
}

static void offer_options(const ctl_option *const *options, const char *start)
{
    for (; options && *options; options++)
        offer(ctl_phrase_of("--%s", (*options)->name).text, start);
}

/* `word` is -x, --name or --name=value. */
static const ctl_option *find_among(const ctl_option *const *options, const char *word)
{
    ctl_phrase typed = ctl_phrase_of("%.*s", (int)strcspn(word, "="), word);
    for (; options && *options; options++) {
        if (strcmp(typed.text, ctl_phrase_of("--%s", (*options)->name).text) == 0 ||
            strcmp(typed.text, ctl_phrase_of("-%c", (*options)->letter).text) == 0)
            return *options;
    }
    return NULL;
}

static const ctl_option *find_option(const typed_line *line, const char *word)
{
    const ctl_option *own = line->command ? find_among(line->command->options, word) : NULL;
    return own ? own : find_among(ctl_global_options, word);
}

static void take_value(typed_line *line, const char *value)
{
    if (line->awaiting == &ctl_option_socket)
        line->socket = value;
    line->awaiting = NULL;
}

static void take_option(typed_line *line, const char *word)
{
    const ctl_option *option = find_option(line, word);
    line->awaiting = option && option->type != CTL_FLAG ? option : NULL;
    line->options_ended = strcmp(word, "--") == 0;
    const char *equals = strchr(word, '=');
    if (equals)
        take_value(line, equals + 1);
}

static void take_command_word(typed_line *line, const char *word)
{
    for (const ctl_command *const *row = ctl_commands; *row; row++) {
        if (ctl_command_is_in(*row, line->group) && strcmp((*row)->name, word) == 0) {
            line->command = *row;
            return;
        }
        if (!line->group && ctl_command_is_in(*row, word)) {
            line->group = word;
            return;
        }
    }
}

static bool is_option(const typed_line *line, const char *word)
{
    return word[0] == '-' && !line->options_ended;
}

static void take_word(typed_line *line, const char *word)
{
    if (line->awaiting)
        take_value(line, word);
    else if (is_option(line, word))
        take_option(line, word);
    else if (line->command)
        line->n_arguments++;
    else
        take_command_word(line, word);
}

void ctl_complete(size_t n_words, const char **words)
{
    typed_line line = {0};
    for (size_t i = 0; i + 1 < n_words; i++)
        take_word(&line, words[i]);

    const char *last = n_words ? words[n_words - 1] : "";
    const char *equals = strchr(last, '=');
    if (line.awaiting) {
        offer_values(&line, value_of(line.awaiting), last);
    } else if (is_option(&line, last) && equals) {
        offer_values(&line, value_of(find_option(&line, last)), equals + 1);
    } else if (is_option(&line, last)) {
        puts("words");
        offer_options(line.command ? line.command->options : NULL, last);
        offer_options(ctl_global_options, last);
    } else if (line.command) {
        offer_values(&line, next_argument(&line), last);
    } else {
        offer_commands(&line, last);
    }
}
