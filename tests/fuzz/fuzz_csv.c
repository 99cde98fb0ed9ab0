/* Cuts and splits the input as CSV, and compares every row with the reference reader's. */
#include "tests/common/rows_compare.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    compare_readers_on_fuzz(ROWS_CSV, data, size);
    return 0;
}
