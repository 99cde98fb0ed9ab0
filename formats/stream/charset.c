#include "formats/stream/charset.h"

#include <string.h>

#include "formats/base/bytes.h"
#include "formats/stream/transcode.h"

static const struct {
    charset set;
    const char *aliases[4];
} charsets[] = {
    {{"UTF8", "UTF-8", LEADS_NONE}, {"unicode"}},
    {{"SQL_ASCII", NULL, LEADS_NONE}, {NULL}},
    {{"MULE_INTERNAL", NULL, LEADS_NONE}, {NULL}},
    {{"LATIN1", "ISO-8859-1", LEADS_NONE}, {NULL}},
    {{"LATIN2", "ISO-8859-2", LEADS_NONE}, {NULL}},
    {{"LATIN3", "ISO-8859-3", LEADS_NONE}, {NULL}},
    {{"LATIN4", "ISO-8859-4", LEADS_NONE}, {NULL}},
    {{"LATIN5", "ISO-8859-9", LEADS_NONE}, {NULL}},
    {{"LATIN6", "ISO-8859-10", LEADS_NONE}, {NULL}},
    {{"LATIN7", "ISO-8859-13", LEADS_NONE}, {NULL}},
    {{"LATIN8", "ISO-8859-14", LEADS_NONE}, {NULL}},
    {{"LATIN9", "ISO-8859-15", LEADS_NONE}, {NULL}},
    {{"LATIN10", "ISO-8859-16", LEADS_NONE}, {NULL}},
    {{"ISO_8859_5", "ISO-8859-5", LEADS_NONE}, {NULL}},
    {{"ISO_8859_6", "ISO-8859-6", LEADS_NONE}, {NULL}},
    {{"ISO_8859_7", "ISO-8859-7", LEADS_NONE}, {NULL}},
    {{"ISO_8859_8", "ISO-8859-8", LEADS_NONE}, {NULL}},
    {{"KOI8R", "KOI8-R", LEADS_NONE}, {"koi8"}},
    {{"KOI8U", "KOI8-U", LEADS_NONE}, {NULL}},
    {{"WIN866", "CP866", LEADS_NONE}, {"windows866", "alt"}},
    {{"WIN874", "CP874", LEADS_NONE}, {"windows874"}},
    {{"WIN1250", "CP1250", LEADS_NONE}, {"windows1250"}},
    {{"WIN1251", "CP1251", LEADS_NONE}, {"windows1251", "win"}},
    {{"WIN1252", "CP1252", LEADS_NONE}, {"windows1252"}},
    {{"WIN1253", "CP1253", LEADS_NONE}, {"windows1253"}},
    {{"WIN1254", "CP1254", LEADS_NONE}, {"windows1254"}},
    {{"WIN1255", "CP1255", LEADS_NONE}, {"windows1255"}},
    {{"WIN1256", "CP1256", LEADS_NONE}, {"windows1256"}},
    {{"WIN1257", "CP1257", LEADS_NONE}, {"windows1257"}},
    {{"WIN1258", "CP1258", LEADS_NONE}, {"windows1258", "abc", "tcvn", "vscii"}},
    {{"EUC_JP", "EUC-JP", LEADS_NONE}, {NULL}},
    {{"EUC_CN", "EUC-CN", LEADS_NONE}, {NULL}},
    {{"EUC_KR", "EUC-KR", LEADS_NONE}, {NULL}},
    {{"EUC_TW", "EUC-TW", LEADS_NONE}, {NULL}},
    {{"EUC_JIS_2004", "EUC-JISX0213", LEADS_NONE}, {NULL}},
    {{"SJIS", "CP932", LEADS_SHIFT_JIS}, {"shiftjis", "mskanji", "win932", "windows932"}},
    {{"SHIFT_JIS_2004", "SHIFT_JISX0213", LEADS_SHIFT_JIS}, {NULL}},
    {{"BIG5", "CP950", LEADS_HIGH}, {"win950", "windows950"}},
    {{"GBK", "CP936", LEADS_HIGH}, {"win936", "windows936"}},
    {{"UHC", "CP949", LEADS_HIGH}, {"win949", "windows949"}},
    {{"GB18030", "GB18030", LEADS_HIGH}, {NULL}},
    {{"JOHAB", "JOHAB", LEADS_HIGH}, {NULL}},
};

/* The next letter or digit in lower case, or NUL. */
static char next_significant(const char **name)
{
    while (**name) {
        char c = *(*name)++;

        if (c >= 'A' && c <= 'Z')
            return (char)(c | 0x20);
        if ((c >= 'a' && c <= 'z') || (c >= '0' && c <= '9'))
            return c;
    }
    return '\0';
}

static bool same_name(const char *given, const char *known)
{
    while (known) {
        char c = next_significant(&given);

        if (c != next_significant(&known))
            break;
        if (!c)
            return true;
    }
    return false;
}

const charset *charset_find(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(charsets); i++) {
        const charset *set = &charsets[i].set;
        bool found = same_name(name, set->name) || same_name(name, set->iconv_name);

        for (size_t j = 0; j < COUNT_OF(charsets[i].aliases); j++)
            found = found || same_name(name, charsets[i].aliases[j]);
        if (found)
            return set;
    }
    return NULL;
}

void charset_append_utf8(buffer *out, const charset *from, const char *text, size_t length)
{
    converter c = {0};

    if (from && from->iconv_name)
        converter_open(&c, from->iconv_name);
    converter_append(out, &c, text, length);
    converter_close(&c);
}

bool charset_is_latin(const charset *set)
{
    return strncmp(set->name, "LATIN", 5) == 0 || strncmp(set->name, "ISO_8859", 8) == 0 ||
           strncmp(set->name, "WIN125", 6) == 0;
}
