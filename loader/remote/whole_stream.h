/* Reads a URL once, from its start, where its server can't be asked for ranges. */
#ifndef PGHAUL_REMOTE_WHOLE_STREAM_H
#define PGHAUL_REMOTE_WHOLE_STREAM_H

#include "formats/stream/stream.h"
#include "loader/remote/http.h"

int whole_stream_open(stream **out, http_client *client, const http_request *request, int stop_fd,
                      error *err);

#endif
