#include "base/path.h"

#include "base/util.h"

void path_tidy(char *path)
{
    char *out = path;
    for (const char *in = path; *(in += strspn(in, "/"));) {
        size_t length = strcspn(in, "/");
        if (length == 2 && in[0] == '.' && in[1] == '.') {
            out = memrchr(path, '/', (size_t)(out - path)) ?: path;
        } else if (length > 1 || in[0] != '.') {
            *out++ = '/';
            out = (char *)memmove(out, in, length) + length;
        }
        in += length;
    }
    out += out == path;
    *out = '\0';
}

const char *path_beneath(const char *path, const char *folder)
{
    size_t length = equal(folder, "/") ? 0 : strlen(folder);
    bool within = strncmp(path, folder, length) == 0 && (!path[length] || path[length] == '/');
    return within ? path + length : NULL;
}

char *path_absolute(const char *path)
{
    AUTO_FREE char *here = path[0] == '/' ? NULL : getcwd(NULL, 0);
    char *whole = format("%s/%s", here ?: "", path);
    path_tidy(whole);
    return whole;
}
