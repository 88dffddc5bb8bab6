/* Compares a result with the current weights. */
#include "daemon/gate.h"

#include <math.h>

typedef struct {
    bool passes;
    const char *reason;
} finding;

static bool is_finite(nnt_stored_score score, bool by_accuracy)
{
    return isfinite(score.loss) && (!by_accuracy || isfinite(score.accuracy));
}

static finding judge_validation(nnt_stored_score result, nnt_stored_score current, bool by_accuracy)
{
    if (!result.samples || !current.samples)
        return (finding){false, "no validation samples are left"};
    if (!is_finite(result, by_accuracy))
        return (finding){false, "its validation score is not finite"};
    if (!is_finite(current, by_accuracy))
        return (finding){true, "only its validation score is finite"};
    if (by_accuracy && result.accuracy > current.accuracy)
        return (finding){true, "its validation accuracy is higher"};
    if (by_accuracy && result.accuracy < current.accuracy)
        return (finding){false, "its validation accuracy is lower"};
    if (result.loss < current.loss)
        return (finding){true, "its validation loss is lower"};
    return (finding){false, "it is no better on validation"};
}

/* NULL if there is none. Learning anything moves the loss on other data a little, so where the
 * model has an accuracy, that alone counts. */
static const char *find_guard_objection(nnt_stored_score result, nnt_stored_score current,
                                        bool by_accuracy)
{
    if (!result.samples || !current.samples)
        return "no guard samples are left";
    if (!is_finite(result, by_accuracy))
        return "its score on the guard set is not finite";
    if (!is_finite(current, by_accuracy))
        return NULL;
    if (by_accuracy)
        return result.accuracy < current.accuracy ? "its accuracy on the guard set is lower" : NULL;
    return result.loss > current.loss ? "its loss on the guard set is higher" : NULL;
}

void nnt_gate_decide(nnt_stored_verdict *verdict, nnt_gate_rules rules)
{
    const nnt_stored_trial *result = &verdict->result;
    const nnt_stored_trial *current = &verdict->previous;
    finding found = judge_validation(result->valid, current->valid, rules.by_accuracy);
    const char *objection = NULL;
    if (found.passes && rules.has_guard)
        objection = find_guard_objection(result->guard, current->guard, rules.by_accuracy);
    verdict->promoted = found.passes && !objection;
    verdict->reason = objection ? objection : found.reason;
}
