/* A description as an INI file that reads back to the same sections and values. */
#pragma once

#include "engine/formats/writer.h"
#include "engine/model/description.h"

/* Unless `save_path` is NULL, it replaces that key of [model]. A value that no INI file can hold,
 * such as one with a line break, is refused. */
int nnt_ini_write(const nnt_description *description, const char *save_path,
                  const nnt_writer *writer, nnt_error *err);
