#include "engine/ops/formula.h"
#include "engine/ops/line.h"
#include "engine/ops/resample.h"
