/* Times steps, reports and checkpoints. */
#include "daemon/runner/pace.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"

#define REPORT_INTERVAL_SECONDS 0.1

/* Flash wears, so a large model is saved less often; but a power cut never costs much work. */
#define SAVE_BYTES_PER_SECOND (256.0 * 1024)
#define LEAST_SAVE_INTERVAL_SECONDS 5.0
#define MOST_SAVE_INTERVAL_SECONDS 900.0

void nnt_pace_start(nnt_pace *pace, uint64_t checkpoint_bytes)
{
    double now = nnt_clock_seconds();
    double interval = (double)checkpoint_bytes / SAVE_BYTES_PER_SECOND;
    *pace = (nnt_pace){.started = now, .reported = now, .saved = now};
    pace->save_interval_seconds =
        fmin(fmax(interval, LEAST_SAVE_INTERVAL_SECONDS), MOST_SAVE_INTERVAL_SECONDS);
}

void nnt_pace_add_step(nnt_pace *pace, double seconds, size_t samples)
{
    pace->step_ms[pace->steps++ % NNT_PACE_STEPS] = (float)(seconds * 1000);
    pace->samples += samples;
}

static int compare_floats(const void *left, const void *right)
{
    float a = *(const float *)left;
    float b = *(const float *)right;
    return (a > b) - (a < b);
}

double nnt_pace_step_ms(const nnt_pace *pace)
{
    size_t count = pace->steps < NNT_PACE_STEPS ? (size_t)pace->steps : NNT_PACE_STEPS;
    float sorted[NNT_PACE_STEPS];
    memcpy(sorted, pace->step_ms, count * sizeof *sorted);
    qsort(sorted, count, sizeof *sorted, compare_floats);
    return ((double)sorted[(count - 1) / 2] + sorted[count / 2]) / 2;
}

bool nnt_pace_report_due(const nnt_pace *pace)
{
    return nnt_clock_seconds() - pace->reported >= REPORT_INTERVAL_SECONDS;
}

bool nnt_pace_save_due(const nnt_pace *pace)
{
    return nnt_clock_seconds() - pace->saved >= pace->save_interval_seconds;
}

/* getrusage() would also count the daemon's pages, which this process had before its exec. */
uint64_t nnt_peak_rss_bytes(void)
{
    static const char key[] = "VmHWM:";
    FILE *status = fopen("/proc/self/status", "re");
    if (!status)
        return 0;
    uint64_t kibibytes = 0;
    char line[256];
    while (!kibibytes && fgets(line, sizeof line, status)) {
        if (strncmp(line, key, sizeof key - 1) == 0)
            kibibytes = strtoull(line + sizeof key - 1, NULL, 10);
    }
    fclose(status);
    return kibibytes * 1024;
}
