/* The settings that the AWS CLI would use, from its variables and its two files. */
#ifndef PGHAUL_REMOTE_AWS_CONFIG_H
#define PGHAUL_REMOTE_AWS_CONFIG_H

#include "formats/base/arena.h"
#include "loader/remote/http.h"

typedef struct aws_config {
    http_access access;
    const char *endpoint;         /* NULL for Amazon's own */
    const char *addressing_style; /* "path", "virtual", "auto" or NULL */
} aws_config;

/* It runs no program and makes no request, and fails if the keys would need either. */
int aws_config_read(aws_config *out, arena *memory, error *err);

/* The file of certificates that CURL_CA_BUNDLE or SSL_CERT_FILE names, or NULL. */
const char *general_ca_bundle(arena *memory);

#endif
