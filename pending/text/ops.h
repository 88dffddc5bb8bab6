#include "engine/ops/class_scores.h"
#include "engine/ops/labels.h"
