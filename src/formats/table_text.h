/* The text format behind table_write(). Measures come first, then what they measure, so that long names come last. */
#pragma once

#include "formats/style.h"
#include "query/table.h"

void table_write_text(FILE *out, const struct table *table, size_t rows, const struct style *style);
