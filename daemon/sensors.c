/* Judges the device by sysfs and procfs. Each measure that has tripped must fall well below its
 * limit before it clears, since every pause costs a checkpoint. */
#include "daemon/sensors.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/io.h"
#include "base/parse.h"

NNT_DEFINE_AUTO(DIR, closedir)

const char nnt_sensors_measuring[] = "checking whether the device is idle";

static const double COOLING_CELSIUS = 5;
static const double BELOW_CRITICAL_CELSIUS = 15;
static const double CALM_SHARE_OF_LIMIT = 0.75;

enum {
    MAX_TRIP_POINTS = 32,
    /* Fewer ticks than this are too coarse for a load. */
    LEAST_TICKS = 20,
};

/* Files. */

typedef struct {
    char text[4096];
} line;

/* The first line of a file, or an empty one. */
NNT_PRINTF(1, 2) static line read_line(const char *path_format, ...)
{
    char path[PATH_MAX];
    va_list args;
    va_start(args, path_format);
    vsnprintf(path, sizeof path, path_format, args);
    va_end(args);

    line first = {""};
    NNT_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd >= 0 && read(fd, first.text, sizeof first.text - 1) > 0)
        first.text[strcspn(first.text, "\n")] = '\0';
    return first;
}

static bool says(const char *folder, const char *file, const char *word)
{
    return strcmp(read_line("%s/%s", folder, file).text, word) == 0;
}

/* NaN, which exceeds no limit, unless it is a number. */
static double number_in(const char *text)
{
    double number;
    return nnt_parse_double(text, &number) ? number : NAN;
}

/* Reads up to `capacity` whole numbers that spaces part, and says how many there were. */
static size_t numbers_in(const char *text, uint64_t *numbers, size_t capacity)
{
    size_t count = 0;
    while (count < capacity) {
        char *end;
        uint64_t number = strtoull(text, &end, 10);
        if (end == text)
            break;
        numbers[count++] = number;
        text = end;
    }
    return count;
}

static void visit_devices(const char *sysfs_dir, const char *class, const char *prefix,
                          void (*visit)(const char *device, void *context), void *context)
{
    NNT_AUTO_FREE char *path = nnt_format("%s/class/%s", sysfs_dir, class);
    NNT_AUTO(DIR) folder = path ? opendir(path) : NULL;
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        if (entry->d_name[0] == '.' || strncmp(entry->d_name, prefix, strlen(prefix)) != 0)
            continue;
        NNT_AUTO_FREE char *device = nnt_format("%s/%s", path, entry->d_name);
        if (device)
            visit(device, context);
    }
}

/* Power. */

typedef struct {
    bool has_battery;
    bool charging;
    bool discharging;
    bool has_charger;
    bool charger_online;
    bool mains_online;
} power;

static void visit_supply(const char *supply, void *context)
{
    power *found = context;
    /* The battery of a mouse or a pen does not feed the system. */
    if (says(supply, "scope", "Device") || says(supply, "present", "0"))
        return;
    if (says(supply, "type", "Battery") || says(supply, "type", "UPS")) {
        found->has_battery = true;
        found->charging |= says(supply, "status", "Charging");
        found->discharging |= says(supply, "status", "Discharging");
        return;
    }
    double online = number_in(read_line("%s/online", supply).text);
    found->has_charger |= !isnan(online);
    found->charger_online |= online > 0;
    found->mains_online |= online > 0 && says(supply, "type", "Mains");
}

static bool is_on_battery(const nnt_config *config)
{
    power found = {0};
    visit_devices(config->sysfs_dir, "power_supply", "", visit_supply, &found);
    if (found.mains_online || !found.has_battery)
        return false;
    /* A USB port may be online and still give less than the device draws. */
    if (found.discharging)
        return true;
    return found.has_charger && !found.charger_online && !found.charging;
}

/* Heat. */

typedef struct {
    double max_celsius;
    double least_headroom_celsius;
} heat;

/* Where the kernel would begin to throttle. Active trip points only start fans. */
static double lowest_trip_celsius(const char *zone)
{
    double lowest = INFINITY;
    for (int i = 0; i < MAX_TRIP_POINTS; i++) {
        line type = read_line("%s/trip_point_%d_type", zone, i);
        if (!*type.text)
            break;
        double celsius = number_in(read_line("%s/trip_point_%d_temp", zone, i).text) / 1000;
        if (strcmp(type.text, "critical") == 0)
            celsius -= BELOW_CRITICAL_CELSIUS;
        /* Firmware gives unused trip points a temperature of zero or less. */
        if (strcmp(type.text, "active") != 0 && celsius > 0)
            lowest = fmin(lowest, celsius);
    }
    return lowest;
}

static void visit_zone(const char *zone, void *context)
{
    heat *found = context;
    if (says(zone, "mode", "disabled"))
        return;
    double limit = found->max_celsius > 0 ? found->max_celsius : lowest_trip_celsius(zone);
    double celsius = number_in(read_line("%s/temp", zone).text) / 1000;
    found->least_headroom_celsius = fmin(found->least_headroom_celsius, limit - celsius);
}

static bool is_hot(const nnt_config *config, bool was_hot)
{
    heat found = {config->max_celsius, INFINITY};
    visit_devices(config->sysfs_dir, "thermal", "thermal_zone", visit_zone, &found);
    return found.least_headroom_celsius <= (was_hot ? COOLING_CELSIUS : 0);
}

/* Memory and CPU. */

static bool exceeds(double percent, double limit, bool did_exceed)
{
    return percent > (did_exceed ? limit * CALM_SHARE_OF_LIMIT : limit);
}

static double memory_pressure(const nnt_config *config)
{
    static const char key[] = "some avg10=";
    line pressure = read_line("%s/pressure/memory", config->proc_dir);
    if (strncmp(pressure.text, key, strlen(key)) != 0)
        return NAN;
    char *value = pressure.text + strlen(key);
    value[strcspn(value, " ")] = '\0';
    return number_in(value);
}

typedef struct {
    uint64_t own;
    uint64_t reaped; /* Of children that have ended. */
} process_ticks;

static process_ticks ticks_in(const char *stat)
{
    /* Counted from the field after the name and the state. */
    enum {
        UTIME = 10,
        STIME,
        CUTIME,
        CSTIME,
        FIELDS,
    };
    uint64_t fields[FIELDS] = {0};
    const char *name_end = strrchr(stat, ')');
    if (name_end && strlen(name_end) > strlen(") S"))
        numbers_in(name_end + strlen(") S"), fields, FIELDS);
    return (process_ticks){fields[UTIME] + fields[STIME], fields[CUTIME] + fields[CSTIME]};
}

/* Fails if a runner ended meanwhile, since its time may have been counted twice or not at all. */
static bool read_our_ticks(const char *proc_dir, uint64_t *ticks)
{
    process_ticks self = ticks_in(read_line("%s/self/stat", proc_dir).text);
    line list = read_line("%s/self/task/%d/children", proc_dir, (int)getpid());
    uint64_t children[sizeof list.text / 2];
    size_t count = numbers_in(list.text, children, NNT_COUNT(children));
    *ticks = self.own + self.reaped;
    for (size_t i = 0; i < count; i++)
        *ticks += ticks_in(read_line("%s/%d/stat", proc_dir, (int)children[i]).text).own;
    return ticks_in(read_line("%s/self/stat", proc_dir).text).reaped == self.reaped;
}

static bool read_ticks(const char *proc_dir, nnt_cpu_ticks *out)
{
    enum {
        USER,
        NICE,
        SYSTEM,
        IDLE,
        IOWAIT,
        IRQ,
        SOFTIRQ,
        STEAL,
        FIELDS,
    };
    uint64_t fields[FIELDS] = {0};
    uint64_t ours;
    line stat = read_line("%s/stat", proc_dir);
    if (strncmp(stat.text, "cpu ", strlen("cpu ")) != 0 ||
        numbers_in(stat.text + strlen("cpu "), fields, FIELDS) <= IDLE ||
        !read_our_ticks(proc_dir, &ours))
        return false;
    uint64_t busy = fields[USER] + fields[NICE] + fields[SYSTEM] + fields[IRQ] + fields[SOFTIRQ];
    *out = (nnt_cpu_ticks){busy + fields[IDLE] + fields[IOWAIT] + fields[STEAL], busy - ours};
    return true;
}

static void judge_load(nnt_sensors *sensors, const nnt_config *config)
{
    nnt_cpu_ticks now;
    if (config->max_cpu_load >= 100 || !read_ticks(config->proc_dir, &now))
        return;
    if (sensors->has_ticks && now.all >= sensors->ticks.all) {
        uint64_t all = now.all - sensors->ticks.all;
        if (all < LEAST_TICKS)
            return;
        /* Signed, since the kernel rounds our ticks and the system's apart. */
        int64_t others = (int64_t)(now.others - sensors->ticks.others);
        double percent = 100 * (double)others / (double)all;
        sensors->busy = exceeds(percent, config->max_cpu_load, sensors->busy);
    }
    sensors->has_ticks = true;
    sensors->ticks = now;
}

const char *nnt_sensors_read(nnt_sensors *sensors, const nnt_config *config)
{
    bool had_ticks = sensors->has_ticks;
    judge_load(sensors, config);
    sensors->hot = is_hot(config, sensors->hot);
    sensors->short_of_memory =
        exceeds(memory_pressure(config), config->max_memory_pressure, sensors->short_of_memory);

    if (!config->on_battery && is_on_battery(config))
        return "on battery";
    if (sensors->hot)
        return "the device is hot";
    if (sensors->short_of_memory)
        return "the system is under memory pressure";
    if (sensors->busy)
        return "other programs are using the CPU";
    return sensors->has_ticks && !had_ticks ? nnt_sensors_measuring : NULL;
}
