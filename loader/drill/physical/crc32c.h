/* CRC-32C, which a backup manifest has by default. None of the libraries in use must have it. */
#ifndef PGHAUL_DRILL_PHYSICAL_CRC32C_H
#define PGHAUL_DRILL_PHYSICAL_CRC32C_H

#include <stddef.h>
#include <stdint.h>

/* `sum` is that of the bytes before these, or 0. */
uint32_t crc32c_extend(uint32_t sum, const void *data, size_t length);

#endif
