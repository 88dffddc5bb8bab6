/* Classification by the nearest class mean. Samples have D elements, and there are K classes. None
 * of these ops has a gradient. */
#pragma once

#include "engine/ops/op.h"

/* (x, label [N,...,K]) -> totals [K,D+1]: the sum of each class's samples, then their number. A
 * sample's class is the first largest element of its label. */
extern const nnt_op_def nnt_op_class_totals;

/* (totals, means [K,D], counts [K]): takes the totals into the running means and counts. */
extern const nnt_op_def nnt_op_update_centroids;

/* (x, means, counts) -> [N,K]: minus each distance, or minus infinity for a class never seen. */
extern const nnt_op_def nnt_op_centroid_scores;
