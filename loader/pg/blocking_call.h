/*
 * Makes a blocking libpq call, such as a connect or a cancel, in a way that can be given up. Unlike
 * a thread of run_tasks(), one that is given up is never joined, and may outlive the run.
 */
#ifndef PGHAUL_PG_BLOCKING_CALL_H
#define PGHAUL_PG_BLOCKING_CALL_H

#include "formats/base/error.h"

typedef void (*blocking_call_fn)(void *subject);

/*
 * Calls `work` on a thread of its own, and waits until it returns, `stop_fd` is readable, or
 * `seconds` pass (negative for no limit). On failure `subject` is no longer the caller's: `discard`
 * frees it, now or when the work ends.
 */
int blocking_call_run(blocking_call_fn work, blocking_call_fn discard, void *subject, int stop_fd,
                      double seconds, error *err);

#endif
