#include "loader/cli/help.h"

#include <stdio.h>
#include <string.h>

#include "formats/base/bytes.h"
#include "pghaul.h"

#define FLAG_WIDTH 20

static void print_option(const pghaul_option *option)
{
    char letter[] = {'-', option->letter, ',', '\0'};
    char flag[64];

    snprintf(flag, sizeof flag, "%s%s%s", option->name, option->argument ? "=" : "",
             option->argument ? option->argument : "");
    printf(" %3s --%-*s", option->letter ? letter : "", FLAG_WIDTH, flag);
    if (strlen(flag) > FLAG_WIDTH)
        printf("\n%*s", FLAG_WIDTH + 7, "");
    printf(" %s\n", option->help);
}

static void print_program_options(void)
{
    puts("\nGeneral:");
    print_option(&(pghaul_option){.name = "help", .letter = '?', .help = "show this help"});
    print_option(&(pghaul_option){.name = "version", .letter = 'V', .help = "show the version"});
}

typedef struct introduction {
    const char *command, *examples;
    const char *common[8]; /* the options that most people need */
} introduction;

static const introduction introductions[] = {
    {"load",
     "  pghaul load -d shop -t orders orders.csv.gz\n"
     "  pghaul load -d shop -t orders --on-conflict update changes.parquet\n"
     "  pghaul load -d shop --tables --create export/\n",
     {"dbname", "table", "tables", "create", "truncate", "on-conflict", "rejects", "dry-run"}},
    {"restore",
     "  pghaul restore -d shop shop.dump\n"
     "  pghaul restore -d shop --clean --if-exists --no-owner shop.dump\n"
     "  pg_dump -h old shop | pghaul restore -d shop\n",
     {"dbname", "jobs", "clean", "no-owner", "resume", "verify"}},
    {"drill",
     "  pghaul drill shop.dump --rto 30m --report drill.html\n"
     "  pghaul drill /backups/base --wal-archive /backups/wal --rpo 5m\n",
     {"rto", "rpo", "wal-archive", "fetch", "scratch-dir", "report", "history"}},
};

static void print_introduction(const introduction *intro)
{
    const pghaul_option *option;

    printf("Examples:\n%s\nMost used:\n", intro->examples);
    for (size_t i = 0; i < COUNT_OF(intro->common) && intro->common[i]; i++)
        for (size_t j = 0; (option = pghaul_option_at(intro->command, j)); j++)
            if (strcmp(option->name, intro->common[i]) == 0)
                print_option(option);
    putchar('\n');
}

static void print_command(const pghaul_command *command)
{
    const pghaul_option *option;
    const char *group = "";

    printf("pghaul %s: %s\n\nUsage:\n  pghaul %s %s\n\n", command->name, command->help,
           command->name, command->arguments);
    for (size_t i = 0; i < COUNT_OF(introductions); i++)
        if (strcmp(introductions[i].command, command->name) == 0)
            print_introduction(&introductions[i]);
    fputs("With no file, or with \"-\", it reads standard input.", stdout);
    puts(strcmp(command->name, "history") == 0
             ? ""
             : " Input may be compressed with\n"
               "zstd, gzip, lz4, xz or bzip2, in a zip or tar file, or at an s3 or https URL.");
    for (size_t i = 0; (option = pghaul_option_at(command->name, i)); i++) {
        if (strcmp(group, option->group) != 0)
            printf("\n%s:\n", option->group);
        group = option->group;
        print_option(option);
    }
    print_program_options();
}

static void print_program(void)
{
    const pghaul_command *command;

    puts("pghaul loads data into PostgreSQL, in parallel and over binary COPY.\n\n"
         "Usage:\n  pghaul COMMAND [OPTION...] [FILE...]\n\nCommands:");
    for (size_t i = 0; (command = pghaul_command_at(i)); i++)
        printf("  %-10s%s\n", command->name, command->help);
    print_program_options();
    puts("\nRun \"pghaul COMMAND --help\" for a command's options.");
}

void help_print(const char *command)
{
    const pghaul_command *known;

    for (size_t i = 0; command && (known = pghaul_command_at(i)); i++) {
        if (strcmp(known->name, command) == 0) {
            print_command(known);
            return;
        }
    }
    print_program();
}
