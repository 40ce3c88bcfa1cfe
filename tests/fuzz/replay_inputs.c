/* Runs a fuzz target on each file of a folder, so that what was once found stays mended. */
#include "fuzz.h"

#include "base/file.h"

#include <fcntl.h>
#include <glob.h>

#define LARGEST_INPUT (1 << 20)

int main(int count, char **words)
{
    AUTO_FREE char *pattern = format("%s/*", words[count - 1]);
    AUTO_FREE char *input = must(malloc(LARGEST_INPUT));
    CLEANUP(globfree) glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        ssize_t size = read_text_at(AT_FDCWD, found.gl_pathv[i], input, LARGEST_INPUT);
        puts(found.gl_pathv[i]);
        if (size < 0 || LLVMFuzzerTestOneInput((const uint8_t *)input, (size_t)size) != 0)
            return 1;
    }
    return !found.gl_pathc;
}
