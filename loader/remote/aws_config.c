#include "loader/remote/aws_config.h"

#include <errno.h>
#include <ini.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "formats/base/bytes.h"
#include "formats/base/library.h"
#include "formats/base/name_map.h"
#include "loader/remote/url.h"

/* inih cuts a section's name to this length. */
#define LONGEST_SECTION 49

#define EXPORT_HINT                                                                                \
    "put its keys in the environment: eval \"$(aws configure export-credentials --format env)\""

/* The files */

/* Its map goes from a section and a name to a value. A nested name is "outer.inner". */
typedef struct ini_file {
    arena *memory;
    name_map values;
    FILE *file;
    char *line;
    size_t capacity;
} ini_file;

/* inih's lines are too short for a session token, so it sees a line's start, and this keeps all. */
static char *next_line(char *into, int size, void *context)
{
    ini_file *ini = context;

    if (getline(&ini->line, &ini->capacity, ini->file) < 0)
        return NULL;
    snprintf(into, (size_t)size, "%.*s\n", size - 3, ini->line);
    return into;
}

static const char *trimmed(arena *memory, const char *text, size_t length)
{
    for (; length && (unsigned char)*text <= ' '; length--)
        text++;
    while (length && (unsigned char)text[length - 1] <= ' ')
        length--;
    return arena_slice(memory, text, length);
}

/* To inih, an indented line continues the setting above it. To the CLI, it is nested in that. */
static int keep_setting(void *context, const char *section, const char *name, const char *value)
{
    ini_file *ini = context;
    size_t length = strcspn(ini->line, "=:");

    (void)value;
    if (!ini->line[length])
        return 1;

    const char *own = trimmed(ini->memory, ini->line, length), *rest = ini->line + length + 1;
    bool is_nested = (*ini->line == ' ' || *ini->line == '\t') && strcmp(name, "s3") == 0;
    char *key = (char *)arena_printf(ini->memory, "%s%s", is_nested ? "s3." : "", own);

    /* What is nested under another service must not pass for the profile's own. */
    if (!is_nested && strcmp(own, name) != 0) {
        const char *outer = name_map_get(&ini->values, section, name);

        if (!outer || !*outer)
            return 1;
    }
    for (char *c = key; *c; c++)
        *c = (char)(*c >= 'A' && *c <= 'Z' ? *c - 'A' + 'a' : *c);
    name_map_put(&ini->values, ini->memory, section, key,
                 (void *)trimmed(ini->memory, rest, strlen(rest)));
    name_map_put(&ini->values, ini->memory, section, "", ini);
    return 1;
}

static const char *variable(arena *memory, const char *name)
{
    const char *value = getenv(name);

    return value && *value ? arena_text(memory, value) : NULL;
}

static const char *either(const char *one, const char *other)
{
    return one ? one : other;
}

static const char *expand_home(arena *memory, const char *path)
{
    const char *home = variable(memory, "HOME");

    return path && home && strncmp(path, "~/", 2) == 0
               ? arena_printf(memory, "%s%s", home, path + 1)
               : path;
}

/* A file that isn't there is empty. */
static int read_file(ini_file *ini, const char *path_variable, const char *usual, error *err)
{
    static const char *const names[] = {"ini_parse_stream"};
    struct {
        LIBRARY_FUNCTION(ini_parse_stream)
    } inih;
    const char *path =
        expand_home(ini->memory, either(variable(ini->memory, path_variable), usual));

    ini->file = fopen(path, "re");
    if (!ini->file)
        return errno == ENOENT || errno == ENOTDIR
                   ? 0
                   : error_system(err, errno, "could not open \"%s\"", path);

    int status = library_load(&inih, "inih", 1, names, COUNT_OF(names), "AWS profiles", err);
    int line = status ? 0 : inih.ini_parse_stream(next_line, ini, keep_setting, ini);
    if (status == 0 && ferror(ini->file))
        status = error_system(err, errno, "could not read \"%s\"", path);
    else if (line)
        status = error_set(err, "line %d of \"%s\" is neither a section nor a setting", line, path);
    fclose(ini->file);
    free(ini->line);
    return status;
}

/* The profile */

typedef struct profile {
    arena *memory;
    const char *name;
    const char *section; /* in the config file */
    ini_file config, credentials;
} profile;

static const char *value_in(const ini_file *ini, const char *section, const char *name)
{
    const char *value = name_map_get(&ini->values, section, name);

    return value && *value ? value : NULL;
}

static const char *setting(const profile *p, const char *name)
{
    return either(value_in(&p->credentials, p->name, name), value_in(&p->config, p->section, name));
}

static int open_profile(profile *p, error *err)
{
    const char *given =
        either(variable(p->memory, "AWS_PROFILE"), variable(p->memory, "AWS_DEFAULT_PROFILE"));

    p->name = either(given, "default");
    p->section = arena_printf(p->memory, "profile %s", p->name);
    if (strlen(p->section) >= LONGEST_SECTION) {
        error_set(err, "the name of the AWS profile \"%s\" is too long", p->name);
        return error_hint(err, EXPORT_HINT ", and unset AWS_PROFILE");
    }
    if (read_file(&p->config, "AWS_CONFIG_FILE", "~/.aws/config", err) ||
        read_file(&p->credentials, "AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials", err))
        return -1;
    if (name_map_get(&p->config.values, p->section, ""))
        return 0;
    if (strcmp(p->name, "default") == 0)
        p->section = p->name;
    else if (!name_map_get(&p->credentials.values, p->name, ""))
        return error_set(err, "the AWS profile \"%s\" does not exist", p->name);
    return 0;
}

/* Keys */

static int refuse_settings(const profile *p, const char *const *names, error *err)
{
    for (; *names; names++) {
        if (setting(p, *names)) {
            error_set(err, "the AWS profile \"%s\" uses %s, which is not supported", p->name,
                      *names);
            return error_hint(err, EXPORT_HINT);
        }
    }
    return 0;
}

static int refuse_variables(arena *memory, const char *const *names, error *err)
{
    for (; *names; names++) {
        if (variable(memory, *names)) {
            error_set(err, "keys from %s are not supported", *names);
            return error_hint(err, EXPORT_HINT);
        }
    }
    return 0;
}

/* The three always come from one place. */
static bool take_keys(http_access *out, const ini_file *ini, const char *section)
{
    out->key_id = value_in(ini, section, "aws_access_key_id");
    out->secret = value_in(ini, section, "aws_secret_access_key");
    out->token = value_in(ini, section, "aws_session_token");
    return out->key_id || out->secret;
}

/* The order is the CLI's, so that this never goes on as someone whom the CLI would not be. */
static int find_keys(http_access *out, const profile *p, error *err)
{
    static const char *const roles[] = {"role_arn", "sso_session", "sso_start_url", "login_session",
                                        NULL};
    static const char *const process[] = {"credential_process", NULL};
    static const char *const web[] = {"AWS_WEB_IDENTITY_TOKEN_FILE", NULL};
    static const char *const container[] = {"AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
                                            "AWS_CONTAINER_CREDENTIALS_FULL_URI", NULL};

    out->key_id = variable(p->memory, "AWS_ACCESS_KEY_ID");
    out->secret = variable(p->memory, "AWS_SECRET_ACCESS_KEY");
    out->token = variable(p->memory, "AWS_SESSION_TOKEN");
    if (out->key_id || out->secret)
        return 0;
    if (refuse_settings(p, roles, err) || refuse_variables(p->memory, web, err))
        return -1;
    if (take_keys(out, &p->credentials, p->name))
        return 0;
    if (refuse_settings(p, process, err))
        return -1;
    return take_keys(out, &p->config, p->section) ? 0 : refuse_variables(p->memory, container, err);
}

static bool breaks_header(const char *text)
{
    return text && strpbrk(text, "\r\n");
}

static int check_access(const http_access *access, error *err)
{
    const char *region = access->region;

    if (!access->key_id != !access->secret)
        return error_set(err, "an AWS %s is set, but no %s",
                         access->key_id ? "access key ID" : "secret access key",
                         access->key_id ? "secret access key" : "access key ID");
    if (breaks_header(access->key_id) || breaks_header(access->secret) ||
        breaks_header(access->token))
        return error_set(err, "an AWS key or session token has a line break in it");
    if (strlen(region) > 63 ||
        region[strspn(region, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_")])
        return error_set(err, "\"%s\" is not the name of a region", region);
    return 0;
}

/* The endpoint */

static int find_endpoint(const char **out, const profile *p, error *err)
{
    const char *ignores = either(variable(p->memory, "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS"),
                                 setting(p, "ignore_configured_endpoint_urls"));
    const char *services = setting(p, "services");

    *out = NULL;
    if (ignores && strcasecmp(ignores, "true") == 0)
        return 0;
    *out =
        either(variable(p->memory, "AWS_ENDPOINT_URL_S3"), variable(p->memory, "AWS_ENDPOINT_URL"));
    if (!*out && services) {
        const char *section = arena_printf(p->memory, "services %s", services);

        if (!name_map_get(&p->config.values, section, ""))
            return error_set(err, "the AWS config file has no section [%s]", section);
        *out = value_in(&p->config, section, "s3.endpoint_url");
    }

    /* The last is where a plug-in for the CLI's first version had it. */
    *out = either(*out, either(setting(p, "endpoint_url"), setting(p, "s3.endpoint_url")));
    if (*out && (!url_is_remote(*out) || url_is_s3(*out) || strpbrk(*out, "?#@")))
        return error_set(err, "the S3 endpoint must begin with https:// or http://, and have no "
                              "user or query");
    return 0;
}

const char *general_ca_bundle(arena *memory)
{
    return either(variable(memory, "CURL_CA_BUNDLE"), variable(memory, "SSL_CERT_FILE"));
}

int aws_config_read(aws_config *out, arena *memory, error *err)
{
    profile p = {.memory = memory, .config.memory = memory, .credentials.memory = memory};
    http_access *access = &out->access;

    *out = (aws_config){.access.is_s3 = true};
    if (open_profile(&p, err) || find_keys(access, &p, err) ||
        find_endpoint(&out->endpoint, &p, err))
        return -1;
    access->region =
        either(either(variable(memory, "AWS_REGION"), variable(memory, "AWS_DEFAULT_REGION")),
               either(setting(&p, "region"), "us-east-1"));
    access->ca_bundle = either(
        either(variable(memory, "AWS_CA_BUNDLE"), expand_home(memory, setting(&p, "ca_bundle"))),
        general_ca_bundle(memory));
    out->addressing_style = setting(&p, "s3.addressing_style");
    return arena_check(memory, err) ? -1 : check_access(access, err);
}
