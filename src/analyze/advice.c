#include "analyze/advice.h"

#include "analyze/finding.h"

char *advice_on(const struct run *run, const struct trouble *trouble)
{
    return format("See %s.", CAUSES_PAGE);
}
