/* The table of learning-rate schedules. */
#include "engine/model/schedule.h"

#include <math.h>
#include <string.h>
#include <strings.h>

#define FIELD(name) offsetof(nnt_schedule, name)

struct nnt_schedule_def {
    const char *type;
    const nnt_property *properties;
    double (*rate)(const nnt_schedule *schedule, uint64_t iteration);
    int (*check)(const nnt_schedule *schedule, const nnt_section *section, nnt_error *err);
};

static const nnt_property common_properties[] = {
    {"type", &nnt_word, FIELD(type), NNT_REQUIRED, .doc = "which schedule"},
    {"warmup_steps", &nnt_index, FIELD(warmup_steps), "0",
     .doc = "updates over which the rate rises to its full value"},
    {0},
};

static const nnt_property constant_properties[] = {
    {"learning_rate", &nnt_non_negative, FIELD(learning_rate), NNT_REQUIRED, .doc = "the rate"},
    {0},
};

static double constant_rate(const nnt_schedule *schedule, uint64_t iteration)
{
    (void)iteration;
    return schedule->learning_rate;
}

static const nnt_property exponential_properties[] = {
    {"learning_rate", &nnt_non_negative, FIELD(learning_rate), NNT_REQUIRED,
     .doc = "the first rate"},
    {"decay_rate", &nnt_non_negative, FIELD(decay_rate), NNT_REQUIRED,
     .doc = "what the rate is multiplied by over decay_steps"},
    {"decay_steps", &nnt_count, FIELD(decay_steps), NNT_REQUIRED, .doc = "updates in one decay"},
    {0},
};

static double exponential_rate(const nnt_schedule *schedule, uint64_t iteration)
{
    double decays = (double)iteration / (double)schedule->decay_steps;
    return schedule->learning_rate * pow(schedule->decay_rate, decays);
}

static int parse_numbers(const nnt_property *property, char *text, nnt_region *region, void *field)
{
    nnt_words words;
    NNT_TRY(nnt_word_list.parse(property, text, region, &words));
    nnt_numbers *numbers = field;
    *numbers = (nnt_numbers){nnt_region_alloc(region, words.count, sizeof(double)), words.count};
    if (!numbers->items)
        return -ENOMEM;
    for (size_t i = 0; i < words.count; i++)
        NNT_TRY(
            nnt_non_negative.parse(property, (char *)words.items[i], region, &numbers->items[i]));
    return 0;
}

/* "0,01" is a rate with a decimal comma, and not the rates 0 and 1. */
static int parse_rates(const nnt_property *property, char *text, nnt_region *region, void *field)
{
    bool may_be_one_rate = strncmp(text, "0,", 2) == 0 && !text[2 + strspn(text + 2, "0123456789")];
    NNT_TRY(parse_numbers(property, text, region, field));
    const nnt_numbers *rates = field;
    return may_be_one_rate && rates->count == 2 && rates->items[1] > 0 ? -EINVAL : 0;
}

static int parse_iterations(const nnt_property *property, char *text, nnt_region *region,
                            void *field)
{
    NNT_TRY(parse_numbers(property, text, region, field));
    const nnt_numbers *numbers = field;
    for (size_t i = 0; i < numbers->count; i++) {
        double value = numbers->items[i];
        if (value != floor(value) || (i > 0 && value <= numbers->items[i - 1]))
            return -EINVAL;
    }
    return 0;
}

static const nnt_value_kind rate_list = {"a list of numbers from 0, with decimal points",
                                         parse_rates};
static const nnt_value_kind iteration_list = {"a list of increasing whole numbers",
                                              parse_iterations};

static const nnt_property step_properties[] = {
    {"learning_rate", &rate_list, FIELD(rates), NNT_REQUIRED, .doc = "the rates, in turn"},
    {"iteration", &iteration_list, FIELD(iterations), NNT_REQUIRED,
     .doc = "the last iteration of each rate but the last"},
    {0},
};

static int step_check(const nnt_schedule *schedule, const nnt_section *section, nnt_error *err)
{
    size_t wanted = schedule->iterations.count + 1;
    if (schedule->rates.count == wanted)
        return 0;
    return nnt_section_fail(section, "learning_rate", err,
                            "found %zu rates, expected %zu: one more than iteration has",
                            schedule->rates.count, wanted);
}

static double step_rate(const nnt_schedule *schedule, uint64_t iteration)
{
    size_t i = 0;
    while (i < schedule->iterations.count && (double)iteration > schedule->iterations.items[i])
        i++;
    return schedule->rates.items[i];
}

static const nnt_property descent_properties[] = {
    {"max_learning_rate", &nnt_non_negative, FIELD(learning_rate), NNT_REQUIRED,
     .doc = "the first rate"},
    {"min_learning_rate", &nnt_non_negative, FIELD(min_learning_rate), NNT_REQUIRED,
     .doc = "the last rate"},
    {"decay_steps", &nnt_count, FIELD(decay_steps), NNT_REQUIRED,
     .doc = "updates from the one to the other"},
    {0},
};

static double cosine_rate(const nnt_schedule *schedule, uint64_t iteration)
{
    double range = schedule->learning_rate - schedule->min_learning_rate;
    double done = (double)(iteration % schedule->decay_steps) / (double)schedule->decay_steps;
    return schedule->min_learning_rate + range * (1 + cos(M_PI * done)) / 2;
}

static double linear_rate(const nnt_schedule *schedule, uint64_t iteration)
{
    double range = schedule->learning_rate - schedule->min_learning_rate;
    double done = (double)iteration / (double)schedule->decay_steps;
    return fmax(schedule->min_learning_rate, schedule->learning_rate - range * done);
}

enum {
    CONSTANT,
    EXPONENTIAL
};

static const nnt_schedule_def schedules[] = {
    [CONSTANT] = {"constant", constant_properties, constant_rate, NULL},
    [EXPONENTIAL] = {"exponential", exponential_properties, exponential_rate, NULL},
    {"step", step_properties, step_rate, step_check},
    {"cosine", descent_properties, cosine_rate, NULL},
    {"linear", descent_properties, linear_rate, NULL},
    {0},
};

const char *nnt_schedule_type(size_t index)
{
    return schedules[index].type;
}

const nnt_property *nnt_schedule_properties(const char *type)
{
    const nnt_schedule_def *def = schedules;
    while (def->type && strcasecmp(def->type, type) != 0)
        def++;
    return def->properties;
}

int nnt_schedule_read(const nnt_section *section, const nnt_optimizer *optimizer,
                      nnt_region *region, nnt_schedule *schedule, nnt_error *err)
{
    *schedule = (nnt_schedule){
        .def = &schedules[optimizer->decay_steps ? EXPONENTIAL : CONSTANT],
        .learning_rate = optimizer->learning_rate,
        .decay_rate = optimizer->decay_rate,
        .decay_steps = optimizer->decay_steps,
    };
    if (!section)
        return 0;
    if (optimizer->decay_steps)
        return nnt_section_fail(section, NULL, err,
                                "the optimizer's decay_rate and decay_steps are a schedule too; "
                                "keep only one of the two");
    NNT_TRY(nnt_property_read(section, &common_properties[0], schedule, region, err));
    int index = nnt_property_choose(section, "type", schedule->type, nnt_schedule_type, err);
    NNT_TRY(index);
    schedule->def = &schedules[index];
    nnt_property_group groups[] = {
        {common_properties, schedule},
        {schedule->def->properties, schedule},
    };
    NNT_TRY(nnt_properties_read(section, groups, NNT_COUNT(groups), region, err));
    return schedule->def->check ? schedule->def->check(schedule, section, err) : 0;
}

double nnt_schedule_rate(const nnt_schedule *schedule, uint64_t iteration)
{
    double rate = schedule->def->rate(schedule, iteration);
    if (iteration < schedule->warmup_steps)
        rate *= (double)(iteration + 1) / (double)schedule->warmup_steps;
    return rate;
}
