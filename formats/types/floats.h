/* The float parser, for types that hold many floats in one value. */
#ifndef PGHAUL_TYPES_FLOATS_H
#define PGHAUL_TYPES_FLOATS_H

#include "formats/types/scan.h"

/*
 * Passes a finite number, and gives the bits that strtof() would. It declines as encode_float4()
 * does. The caller checks what follows the number.
 */
bool scan_float4(span *text, uint32_t *out);

#endif
