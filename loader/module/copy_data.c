#include "loader/module/copy_data.h"

#include "commands/progress.h"
#include "libpq/libpq.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "utils/memutils.h"

void copy_data_start(copy_data *in, CopyFromState copy)
{
    in->copy = copy;
    in->at = copy->raw_buf + copy->raw_buf_index;
    in->end = copy->raw_buf + copy->raw_buf_len;
    initStringInfo(&in->joined);
}

/* A cancel in the middle of a message would leave the protocol out of step. */
static int read_message(StringInfo message)
{
    HOLD_CANCEL_INTERRUPTS();
    pq_startmsgread();

    int type = pq_getbyte();
    if (type != EOF && (type == 0 || !strchr("dcfHS", type)))
        ereport(ERROR, errcode(ERRCODE_PROTOCOL_VIOLATION),
                errmsg("unexpected message type 0x%02X during COPY from stdin", type));
    if (type == EOF ||
        pq_getmessage(message, type == 'd' ? PQ_LARGE_MESSAGE_LIMIT : PQ_SMALL_MESSAGE_LIMIT))
        ereport(ERROR, errcode(ERRCODE_CONNECTION_FAILURE),
                errmsg("unexpected EOF on client connection with an open transaction"));
    RESUME_CANCEL_INTERRUPTS();
    return type;
}

/* Moves on to more data, or returns false after CopyDone. Flush and Sync are ignored. */
static bool advance(copy_data *in)
{
    CopyFromState copy = in->copy;
    StringInfo message = copy->fe_msgbuf;

    while (!copy->raw_reached_eof && message->cursor >= message->len) {
        int type = read_message(message);

        if (type == 'f')
            ereport(ERROR, errcode(ERRCODE_QUERY_CANCELED),
                    errmsg("COPY from stdin failed: %s", pq_getmsgstring(message)));
        if (type != 'd')
            message->cursor = message->len;
        copy->raw_reached_eof = type == 'c';
    }
    in->at = message->data + message->cursor;
    in->end = message->data + message->len;
    message->cursor = message->len;
    copy->bytes_processed += (uint64)(in->end - in->at);
    pgstat_progress_update_param(PROGRESS_COPY_BYTES_PROCESSED, (int64)copy->bytes_processed);
    return in->at < in->end;
}

char *copy_data_take(copy_data *in, size_t size)
{
    if (size <= (size_t)(in->end - in->at)) {
        in->at += size;
        return in->at - size;
    }
    resetStringInfo(&in->joined);
    enlargeStringInfo(&in->joined, (int)size);
    while (size) {
        if (in->at == in->end && !advance(in))
            return NULL;

        size_t part = Min(size, (size_t)(in->end - in->at));
        appendBinaryStringInfo(&in->joined, in->at, (int)part);
        in->at += part;
        size -= part;
    }
    return in->joined.data;
}
