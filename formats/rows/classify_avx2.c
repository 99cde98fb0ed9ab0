#include "formats/rows/classify_avx2.h"

#ifdef CLASSIFY_X86
AVX2 void classify_avx2(byte_masks *out, const char *block, const byte_targets *targets)
{
    classify_avx2_inline(out, block, targets);
}
#endif
