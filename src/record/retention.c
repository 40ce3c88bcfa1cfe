#include "record/retention.h"

#include "base/units.h"
#include "record/segments.h"

#include <ctype.h>

#define SHORTEST (16 * SECOND)
#define SMALLEST MIB
#define PARTS 8 /* one goes at a time, so 7/8 of the limit is kept */
#define EVIDENCE_A_DAY (60 * MIB)
#define DAY (SECOND * 24 * 3600)

int retention_parse(const char *text, struct retention *limit, struct error *error)
{
    const char *unit = text + strspn(text, "0123456789. ");
    int digits = (int)strcspn(text, "m");
    uint64_t value;
    if (unit[0] == 'm' && !isalpha((unsigned char)unit[1]))
        return fail(error, -EINVAL, "that could be a time or a size; write %.*smin or %.*sM",
                    digits, text, digits, text);
    if (isalpha((unsigned char)unit[0]) && parse_bytes(text, &value) == 0) {
        limit->size = value;
        return value < SMALLEST ? fail(error, -EINVAL, "that is too small; give 1M or more") : 0;
    }
    if (isalpha((unsigned char)unit[0]) && parse_duration(text, &value) == 0) {
        limit->time = value;
        return value < SHORTEST ? fail(error, -EINVAL, "that is too short; give 16s or more") : 0;
    }
    return fail(error, -EINVAL, "give a time such as 90min, 24h or 7d, or a size such as 500M");
}

uint64_t retention_segment_time(struct retention limit)
{
    return limit.time ? MIN(limit.time / PARTS / SECOND * SECOND, SEGMENT_LONGEST)
                      : SEGMENT_LONGEST;
}

uint64_t retention_segment_size(struct retention limit)
{
    return limit.size ? limit.size / PARTS : UINT64_MAX;
}

uint64_t retention_evidence_size(struct retention limit)
{
    return limit.size ? limit.size / 4 : MAX(limit.time / DAY, 1) * EVIDENCE_A_DAY;
}
