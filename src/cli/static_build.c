/* Only in the static binary, which must load no code of the host that it is copied to. */
#include <nss.h>

/* glibc would load the modules that nsswitch.conf names, which were built for another glibc. */
__attribute__((constructor)) static void look_up_users_in_files_alone(void)
{
    __nss_configure_lookup("passwd", "files");
    __nss_configure_lookup("group", "files");
    __nss_configure_lookup("initgroups", "files");
}
