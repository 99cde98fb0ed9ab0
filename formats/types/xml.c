/*
 * xml, whose binary form is its text. Both inputs parse it alike, under xmloption, but they differ
 * over its encoding. The text input takes it to be in the client's. The binary input takes it to be
 * in the one that its declaration names, or else in UTF-8.
 */
#include "formats/types/encoders.h"
#include "formats/types/scan.h"

/* Passes ` name="value"` if it is there, and the value is one of the two, in any case. */
static bool scan_attribute(span *text, const char *name, const char *value, const char *other)
{
    span rest = *text;

    skip_spaces(&rest);
    if (!scan_literal(&rest, name) || !scan_char(&rest, '=') ||
        (!scan_char(&rest, '"') && !scan_char(&rest, '\'')))
        return false;

    const char *quote = memchr(rest.at, rest.at[-1], span_length(rest));
    if (!quote ||
        (!span_is((span){rest.at, quote}, value) && !span_is((span){rest.at, quote}, other)))
        return false;
    text->at = quote + 1;
    return true;
}

/* The server looks for a declaration only at the very start. */
static bool may_declare_other_encoding(span text)
{
    if (!scan_literal(&text, "<?xml") || scan_literal(&text, "-stylesheet"))
        return false;
    scan_attribute(&text, "version", "1.0", "1.1");
    scan_attribute(&text, "encoding", "utf-8", "utf8");
    scan_attribute(&text, "standalone", "yes", "no");
    skip_spaces(&text);
    return !scan_literal(&text, "?>");
}

bool append_xml(buffer *out, const char *text, size_t length, const type_context *context)
{
    span whole = {text, text + length};

    if (may_declare_other_encoding(whole) || (!context->is_utf8 && !span_is_ascii(whole)))
        return false;
    buffer_append(out, text, length);
    return !out->broken;
}
