/* Help, made from the table of commands. */
#include "client/nntctl/help.h"

#include <stdio.h>

enum {
    COMMAND_COLUMNS = 19,
    OPTION_COLUMNS = 24
};

ctl_phrase ctl_full_name(const ctl_command *command)
{
    if (command->group)
        return ctl_phrase_of("%s %s", command->group, command->name);
    return ctl_phrase_of("%s", command->name);
}

ctl_phrase ctl_help_topic(const ctl_call *call)
{
    if (call->command)
        return ctl_phrase_of("nntctl %s", ctl_full_name(call->command).text);
    if (call->group)
        return ctl_phrase_of("nntctl %s", call->group);
    return ctl_phrase_of("nntctl");
}

ctl_phrase ctl_spell_option(const ctl_option *option)
{
    ctl_phrase spelling = {0};
    if (option->letter)
        ctl_phrase_add(&spelling, "-%c, ", option->letter);
    ctl_phrase_add(&spelling, "--%s", option->name);
    if (option->value_name)
        ctl_phrase_add(&spelling, " %s", option->value_name);
    return spelling;
}

static void print_options(const ctl_option *const *options)
{
    for (; options && *options; options++)
        printf("  %-*s %s\n", OPTION_COLUMNS, ctl_spell_option(*options).text, (*options)->help);
}

static void describe_command(const ctl_command *command)
{
    printf("usage: nntctl %s", ctl_full_name(command).text);
    if (command->arguments)
        printf(" %s", command->arguments);
    printf(" [OPTION]...\n\n%s.\n", command->summary);
    if (command->details)
        printf("\n%s\n", command->details);
}

static void list_commands(const ctl_call *call)
{
    printf("usage: %s COMMAND [ARGUMENT]... [OPTION]...\n\n", ctl_help_topic(call).text);
    if (!call->group)
        puts("Trains and runs neural networks through the nntd daemon, which it starts if need "
             "be.\n");
    puts("Commands, each with its own --help:");
    for (const ctl_command *const *row = ctl_commands; *row; row++) {
        if (!call->group || ctl_command_is_in(*row, call->group))
            printf("  %-*s %s\n", COMMAND_COLUMNS, ctl_full_name(*row).text, (*row)->summary);
    }
}

void ctl_print_help(const ctl_call *call)
{
    if (call->command)
        describe_command(call->command);
    else
        list_commands(call);

    puts("\nOptions:");
    if (call->command)
        print_options(call->command->options);
    print_options(ctl_global_options);
}
