/* The rules that span several options, which can be applied only once all of them are in. */
#ifndef PGHAUL_JOB_OPTION_RULES_H
#define PGHAUL_JOB_OPTION_RULES_H

#include "loader/job/option_table.h"

int check_request(const request *req, const command_row *command, error *err);
int check_load(const options *opts, error *err);
int check_restore(const options *opts, error *err);
int check_drill(const options *opts, error *err);
int check_verify(const options *opts, error *err);
int check_history(const options *opts, error *err);

#endif
