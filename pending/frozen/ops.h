#include "engine/ops/form.h"
