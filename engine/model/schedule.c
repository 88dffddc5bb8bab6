/* The table of learning-rate schedules. */
#include "engine/model/schedule.h"

#define FIELD(name) offsetof(nnt_schedule, name)

struct nnt_schedule_def {
    const char *type;
    const nnt_property *properties;
    double (*rate)(const nnt_schedule *schedule, uint64_t iteration);
};

static const nnt_property common_properties[] = {
    {"type", &nnt_word, FIELD(type), NNT_REQUIRED, .doc = "which schedule"},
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

static const nnt_schedule_def schedules[] = {
    {"constant", constant_properties, constant_rate},
    {0},
};

static const char *schedule_type(size_t index)
{
    return schedules[index].type;
}

int nnt_schedule_read(const nnt_section *section, const nnt_optimizer *optimizer,
                      nnt_region *region, nnt_schedule *schedule, nnt_error *err)
{
    *schedule = (nnt_schedule){.def = &schedules[0], .learning_rate = optimizer->learning_rate};
    if (!section)
        return 0;
    NNT_TRY(nnt_property_read(section, &common_properties[0], schedule, region, err));
    int index = nnt_property_choose(section, "type", schedule->type, schedule_type, err);
    NNT_TRY(index);
    schedule->def = &schedules[index];
    nnt_property_group groups[] = {
        {common_properties, schedule},
        {schedule->def->properties, schedule},
    };
    return nnt_properties_read(section, groups, NNT_COUNT(groups), region, err);
}

double nnt_schedule_rate(const nnt_schedule *schedule, uint64_t iteration)
{
    return schedule->def->rate(schedule, iteration);
}
