#include "engine/ops/constant.h"
#include "engine/ops/integer.h"
