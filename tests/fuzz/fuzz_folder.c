/* A folder of one segment: whole, as a window, and merged with itself as another host's. */
#include "chunks.h"
#include "fuzz.h"

#include "output/report.h"
#include "review/fleet.h"

#include <fcntl.h>

#define SEGMENT "20270101T000000Z-00000001-0.fsprism"

static void render(const study *runs)
{
    AUTO_FCLOSE FILE *out = must(fopen("/dev/null", "we"));
    study_as_text(out, runs, &(struct report_options){0});
    study_as_text(out, runs, &(struct report_options){.details = true});
    study_as_json(out, runs, &(struct report_options){0});
}

static void look_at(const char *path, struct window_wish window)
{
    CLEANUP(review_free) struct review review = {0};
    if (review_read(&review, path, &(struct review_request){window}, &(struct error){0}) == 0)
        render(&review.runs);
}

static void merge(text_list paths)
{
    CLEANUP(study_free) study clusters = {0};
    if (fleet_read(&clusters, &paths, &(struct review_request){0}, &(struct error){0}) == 0)
        render(&clusters);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char folder[] = "/dev/shm/fsprism-fuzz-XXXXXX";
    AUTO_FREE char *marker = format("%s/" FOLDER_MARKER, (char *)must(mkdtemp(folder)));
    AUTO_FREE char *segment = format("%s/" SEGMENT, folder);
    AUTO_CLOSE int marker_fd = creat(marker, 0600);
    AUTO_CLOSE int fd = creat(segment, 0600);
    write_all(marker_fd, FOLDER_MARKER_TEXT, strlen(FOLDER_MARKER_TEXT));
    write_recording(fd, SEGMENT_VERSION, data, size);
    look_at(folder, (struct window_wish){0});
    look_at(folder, (struct window_wish){"-3s"});
    look_at(segment, (struct window_wish){"1s", "+2s"});
    merge((text_list){(char *[]){folder, segment}, 2});
    return unlink(marker) | unlink(segment) | rmdir(folder);
}
