/* Power, heat, memory pressure and load, as read from fake sysfs and procfs folders. */
#include <libgen.h>
#include <unistd.h>

#include "base/paths.h"
#include "daemon/sensors.h"
#include "tests/support/daemon.h"
#include "tests/support/test.h"

typedef struct {
    nnt_test_daemon *scratch; /* Never started. */
    nnt_config config;
    nnt_sensors sensors;
} device;

#define DEVICE_TEST(name)                                                                          \
    static void name##_body(device *d);                                                            \
    static void name(void **state)                                                                 \
    {                                                                                              \
        name##_body(*state);                                                                       \
    }                                                                                              \
    static void name##_body(device *d)

#define text_of(d, ...) nnt_region_format(&(d)->scratch->region, __VA_ARGS__)

static int set_up(void **state)
{
    device *d = test_calloc(1, sizeof *d);
    d->scratch = nnt_test_daemon_new();
    d->config = (nnt_config){
        .sysfs_dir = (char *)nnt_test_path(d->scratch, "sys"),
        .proc_dir = (char *)nnt_test_path(d->scratch, "proc"),
        .max_memory_pressure = 10,
        .max_cpu_load = 40,
    };
    *state = d;
    return 0;
}

static int tear_down(void **state)
{
    device *d = *state;
    nnt_test_daemon_free(d->scratch);
    test_free(d);
    return 0;
}

static void put(device *d, const char *name, const char *text)
{
    nnt_error err;
    assert_ok(nnt_make_dirs(dirname(text_of(d, "%s", nnt_test_path(d->scratch, name))), &err), err);
    nnt_test_write_text(d->scratch, name, text_of(d, "%s\n", text));
}

#define put_supply(d, name, text) put((d), "sys/class/power_supply/" name, (text))
#define put_zone(d, name, text) put((d), "sys/class/thermal/thermal_zone" name, (text))

static const char *obstacle(device *d)
{
    const char *found = nnt_sensors_read(&d->sensors, &d->config);
    return found ? found : "none";
}

#define assert_obstacle(d, part)                                                                   \
    do {                                                                                           \
        const char *found = obstacle(d);                                                           \
        assert_contains(found, (part));                                                            \
    } while (0)

DEVICE_TEST(missing_and_garbled_files_are_no_obstacle)
{
    assert_obstacle(d, "none");
    put_supply(d, "AC/online", "maybe");
    put_zone(d, "0/temp", "warm");
    put_zone(d, "0/trip_point_0_type", "passive");
    put(d, "proc/pressure/memory", "some avg10=");
    put(d, "proc/stat", "cpu x");
    assert_obstacle(d, "none");
}

DEVICE_TEST(a_battery_is_an_obstacle_unless_mains_is_online)
{
    put_supply(d, "AC/type", "Mains");
    put_supply(d, "AC/online", "0");
    assert_obstacle(d, "none");
    put_supply(d, "BAT0/type", "Battery");
    put_supply(d, "BAT0/status", "Unknown");
    assert_obstacle(d, "on battery");
    d->config.on_battery = true;
    assert_obstacle(d, "none");
    d->config.on_battery = false;
    put_supply(d, "AC/online", "1");
    assert_obstacle(d, "none");
}

DEVICE_TEST(usb_power_counts_unless_the_battery_still_discharges)
{
    put_supply(d, "battery/type", "Battery");
    put_supply(d, "battery/status", "Discharging");
    assert_obstacle(d, "on battery");
    put_supply(d, "usb/type", "USB");
    put_supply(d, "usb/online", "1");
    assert_obstacle(d, "on battery");
    put_supply(d, "battery/status", "Not charging");
    assert_obstacle(d, "none");
}

DEVICE_TEST(the_battery_of_a_mouse_and_an_empty_bay_do_not_count)
{
    put_supply(d, "mouse/type", "Battery");
    put_supply(d, "mouse/status", "Discharging");
    put_supply(d, "mouse/scope", "Device");
    put_supply(d, "BAT1/type", "Battery");
    put_supply(d, "BAT1/status", "Discharging");
    put_supply(d, "BAT1/present", "0");
    assert_obstacle(d, "none");
}

DEVICE_TEST(heat_goes_by_trip_points_and_clears_only_after_cooling)
{
    put_zone(d, "0/trip_point_0_type", "active");
    put_zone(d, "0/trip_point_0_temp", "40000");
    put_zone(d, "0/trip_point_1_type", "hot");
    put_zone(d, "0/trip_point_1_temp", "-274000");
    put_zone(d, "0/trip_point_2_type", "passive");
    put_zone(d, "0/trip_point_2_temp", "80000");
    put_zone(d, "0/temp", "79000");
    assert_obstacle(d, "none");
    put_zone(d, "0/temp", "80000");
    assert_obstacle(d, "hot");
    put_zone(d, "0/temp", "77000");
    assert_obstacle(d, "hot");
    put_zone(d, "0/temp", "74000");
    assert_obstacle(d, "none");

    put_zone(d, "1/trip_point_0_type", "critical");
    put_zone(d, "1/trip_point_0_temp", "100000");
    put_zone(d, "1/temp", "90000");
    assert_obstacle(d, "hot");
    put_zone(d, "1/mode", "disabled");
    assert_obstacle(d, "none");
}

DEVICE_TEST(a_configured_temperature_replaces_the_trip_points)
{
    put_zone(d, "0/temp", "61000");
    assert_obstacle(d, "none");
    d->config.max_celsius = 60;
    assert_obstacle(d, "hot");
}

static void put_pressure(device *d, const char *percent)
{
    put(d, "proc/pressure/memory",
        text_of(d, "some avg10=%s avg60=99.00 avg300=0.00 total=5\nfull avg10=0.00", percent));
}

DEVICE_TEST(memory_pressure_clears_only_well_below_its_limit)
{
    put_pressure(d, "9.00");
    assert_obstacle(d, "none");
    put_pressure(d, "10.50");
    assert_obstacle(d, "memory pressure");
    put_pressure(d, "9.00");
    assert_obstacle(d, "memory pressure");
    put_pressure(d, "7.00");
    assert_obstacle(d, "none");
}

static void put_ticks(device *d, int others, int runner, int reaped, int idle)
{
    put(d, "proc/stat", text_of(d, "cpu  %d 0 0 %d 0 0 0 0 0 0", others + runner + reaped, idle));
    put(d, "proc/self/stat", text_of(d, "1 (nntd) S 0 1 1 0 -1 0 0 0 0 0 0 0 %d 0 20", reaped));
    put(d, text_of(d, "proc/self/task/%d/children", (int)getpid()), runner ? "77 " : "");
    put(d, "proc/77/stat", text_of(d, "77 (a) b) R 1 1 1 0 -1 0 0 0 0 0 %d 0 0 0 20", runner));
}

DEVICE_TEST(the_load_of_other_programs_is_an_obstacle)
{
    put_ticks(d, 5000, 0, 0, 0);
    assert_obstacle(d, "checking");
    put_ticks(d, 5035, 0, 0, 65);
    assert_obstacle(d, "none");
    put_ticks(d, 5085, 0, 0, 115);
    assert_obstacle(d, "other programs");
    put_ticks(d, 5120, 0, 0, 180);
    assert_obstacle(d, "other programs");
    put_ticks(d, 5130, 0, 0, 270);
    assert_obstacle(d, "none");
}

DEVICE_TEST(our_own_runners_are_no_load_alive_or_ended)
{
    put_ticks(d, 0, 0, 0, 100);
    assert_obstacle(d, "checking");
    put_ticks(d, 5, 95, 0, 100);
    assert_obstacle(d, "none");
    put_ticks(d, 10, 0, 190, 100);
    assert_obstacle(d, "none");
}

#define on_fake_device(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        on_fake_device(missing_and_garbled_files_are_no_obstacle),
        on_fake_device(a_battery_is_an_obstacle_unless_mains_is_online),
        on_fake_device(usb_power_counts_unless_the_battery_still_discharges),
        on_fake_device(the_battery_of_a_mouse_and_an_empty_bay_do_not_count),
        on_fake_device(heat_goes_by_trip_points_and_clears_only_after_cooling),
        on_fake_device(a_configured_temperature_replaces_the_trip_points),
        on_fake_device(memory_pressure_clears_only_well_below_its_limit),
        on_fake_device(the_load_of_other_programs_is_an_obstacle),
        on_fake_device(our_own_runners_are_no_load_alive_or_ended),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
