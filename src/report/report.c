#include "report/report.h"

static const struct report_format formats[] = {
    {"text", report_text, story_as_text},
    {"json", report_json, story_as_json},
    {"fio-json", report_fio_json, story_as_json},
    {"smallfile-json", report_smallfile_json, story_as_json},
    {"perfetto", report_perfetto, story_as_json},
    {"prometheus", report_prometheus, story_as_text},
};

const struct report_format *report_format_named(const char *name)
{
    for (size_t i = 0; i < LENGTH(formats); i++)
        if (equal(formats[i].name, name))
            return &formats[i];
    return NULL;
}
