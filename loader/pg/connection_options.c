#include "loader/pg/connection_options.h"

#include <string.h>
#include <strings.h>

const char *connection_options_find(const connection_options *given, const char *name)
{
    size_t length = strlen(name);

    for (size_t i = given->settings.count; i-- > 0;) {
        const char *setting = given->settings.items[i];

        if (strncasecmp(setting, name, length) == 0 && setting[length] == '=')
            return setting + length + 1;
    }
    return NULL;
}
