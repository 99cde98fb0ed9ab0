/* The sections of the HTML report that show where the time went. */
#ifndef PGHAUL_REPORT_HTML_TIMELINE_H
#define PGHAUL_REPORT_HTML_TIMELINE_H

#include "loader/report/result.h"

/* Phases, the timeline, its critical path and the rate. The caller checks `memory`. */
void html_put_time(buffer *out, const result *res, arena *memory);

#endif
