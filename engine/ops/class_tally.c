/* Counts predictions against labels. */
#include "engine/ops/class_tally.h"

#include "engine/ops/labels.h"

void nnt_class_tally_add(nnt_class_tally *tally, size_t wanted, size_t predicted)
{
    if (wanted >= tally->classes || predicted >= tally->classes)
        return;
    tally->support[wanted]++;
    tally->predicted[predicted]++;
    tally->correct[wanted] += wanted == predicted;
    if (tally->confusion)
        tally->confusion[wanted * tally->classes + predicted]++;
}

static bool is_one_hot(const float *label, size_t width)
{
    size_t ones = 0;
    for (size_t i = 0; i < width; i++) {
        if (label[i] != 0 && label[i] != 1)
            return false;
        ones += label[i] == 1;
    }
    return ones == 1 || width == 1;
}

void nnt_class_tally_add_rows(nnt_class_tally *tally, const float *scores, const float *labels,
                              size_t count)
{
    size_t width = tally->row_width;
    for (size_t i = 0; i + width <= count && !tally->refuted; i += width) {
        tally->refuted = tally->needs_one_hot && !is_one_hot(labels + i, width);
        size_t wanted = nnt_class_of_row(labels + i, width);
        if (width == 1 || labels[i + wanted] > 0)
            nnt_class_tally_add(tally, wanted, nnt_class_of_row(scores + i, width));
    }
}
