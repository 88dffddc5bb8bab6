/* A run's epochs as CSV. */
#include <csv.h>
#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <nnt/run_export.h>
#include <stdio.h>
#include <string.h>

#include "base/io.h"
#include "client/lib/output_file.h"
#include "client/lib/result.h"

static const char header[] = "epoch,steps,train_loss,train_accuracy,valid_loss,valid_accuracy,"
                             "test_loss,test_accuracy,learning_rate,seconds,peak_rss_bytes,"
                             "run,model,data\n";

/* Each of these writes a comma, and then its cell. */

/* Empty if it is not known; otherwise it reads back exactly. */
static void put_number(FILE *out, double value)
{
    char text[32] = "";
    for (int digits = 15; isfinite(value) && digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if (strtod(text, NULL) == value)
            break;
    }
    fprintf(out, ",%s", text);
}

static void put_score(FILE *out, const nnt_score *score)
{
    put_number(out, score ? score->loss : NAN);
    put_number(out, score ? score->accuracy : NAN);
}

/* An apostrophe keeps a spreadsheet from taking the text for a formula. */
static bool put_text(FILE *out, const char *text)
{
    char first = text[strspn(text, " \t\r\n")];
    NNT_AUTO_FREE char *cell = nnt_format("%s%s", first && strchr("=+-@", first) ? "'" : "", text);
    return cell && fputc(',', out) != EOF && csv_fwrite(out, cell, strlen(cell)) == 0;
}

static bool put_rows(FILE *out, const nnt_run_info *run)
{
    fputs(header, out);
    for (size_t i = 0; i < run->n_epochs; i++) {
        const nnt_epoch_info *epoch = run->epochs[i];
        fprintf(out, "%" PRIu64 ",%" PRIu64, epoch->epoch, epoch->steps);
        put_score(out, epoch->train);
        put_score(out, epoch->valid);
        put_score(out, epoch->test);
        put_number(out, epoch->learning_rate);
        put_number(out, epoch->seconds);
        put_number(out, epoch->peak_rss_bytes ? (double)epoch->peak_rss_bytes : NAN);
        fprintf(out, ",%" PRIu64, run->id);
        if (!put_text(out, run->model) || !put_text(out, run->data))
            return false;
        fputc('\n', out);
    }
    return !ferror(out);
}

/* The app's locale may have decimal commas. */
static bool put_rows_in_plain_locale(FILE *out, const nnt_run_info *run)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        return false;
    locale_t apps = uselocale(plain);
    bool written = put_rows(out, run);
    uselocale(apps);
    freelocale(plain);
    return written;
}

/* The caller frees `*text`, even after a failure. */
static int format_run(nnt_client *client, uint64_t id, char **text, size_t *size_bytes,
                      nnt_error *err)
{
    NNT_AUTO_RESULT nnt_run_info *run = NULL;
    NNT_TRY(nnt_run_show(client, id, &run, err));
    FILE *out = open_memstream(text, size_bytes);
    if (!out)
        return nnt_fail_memory(err);
    bool written = put_rows_in_plain_locale(out, run);
    return fclose(out) == 0 && written ? 0 : nnt_fail_memory(err);
}

int nnt_run_export_csv(nnt_client *client, uint64_t id, const char *path, nnt_error *err)
{
    NNT_AUTO_FREE char *text = NULL;
    size_t size_bytes;
    NNT_TRY(format_run(client, id, &text, &size_bytes, err));
    NNT_AUTO(nnt_output_file) file = NULL;
    NNT_TRY(nnt_output_file_new(nnt_text_or_empty(path), &file, err));
    NNT_TRY(nnt_output_file_write(file, text, size_bytes, err));
    return nnt_output_file_commit(file, err);
}

int nnt_run_write_csv(nnt_client *client, uint64_t id, int fd, nnt_error *err)
{
    NNT_AUTO_FREE char *text = NULL;
    size_t size_bytes;
    NNT_TRY(format_run(client, id, &text, &size_bytes, err));
    if (nnt_write_all(fd, text, size_bytes) < 0)
        return nnt_fail_errno(err, "cannot write the epochs of run %" PRIu64, id);
    return 0;
}
