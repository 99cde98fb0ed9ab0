/* bool: 1, 0, and any unambiguous start of true, false, yes, no, on or off. */
#include "formats/types/encoders.h"
#include "formats/types/scan.h"

/* One more than the value that a first character stands for, so that neither value branches. */
static const char meanings[256] = {
    ['0'] = 1, ['f'] = 1, ['F'] = 1, ['n'] = 1, ['N'] = 1,
    ['1'] = 2, ['t'] = 2, ['T'] = 2, ['y'] = 2, ['Y'] = 2,
};

/* Whether the text is exactly `word`, of at most seven letters, found without a branch. */
static ALWAYS_INLINE bool is_exactly(span text, const char word[static 8])
{
    size_t length = strlen(word);
    uint64_t differences = (load_word(text.at) ^ load_word(word)) << (64 - 8 * length);

    return (differences | (span_length(text) ^ length)) == 0;
}

ptrdiff_t encode_bool(char *out, const char *text, size_t length, const type_context *context)
{
    span word = span_trimmed(text, length);

    (void)context;
    if (span_length(word) == 0)
        return ENCODE_DECLINED;
    if (span_length(word) == 1) {
        char meaning = meanings[(unsigned char)*word.at];

        *out = meaning == 2;
        return meaning ? 1 : ENCODE_DECLINED;
    }

    bool is_true = is_exactly(word, (const char[8]){"true"});
    bool is_false = is_exactly(word, (const char[8]){"false"});

    if (is_true != is_false)
        *out = is_true;
    else if (span_abbreviates(word, "true") || span_abbreviates(word, "yes") || span_is(word, "on"))
        *out = 1;
    else if (span_abbreviates(word, "false") || span_is(word, "no") ||
             span_abbreviates(word, "off"))
        *out = 0;
    else
        return ENCODE_DECLINED;
    return 1;
}
