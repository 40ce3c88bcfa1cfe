/*
 * Opens a file that fsprism is to write, in a place where other users may have been at work. As
 * root it could otherwise be led, by a link in /tmp, to overwrite any file. It keeps no state, and
 * the caller closes the descriptor.
 */
#pragma once

#include "base/error.h"

/*
 * Makes it, or else opens it as it is. It follows no link, and takes no file, of a user other than
 * this one, root, and whoever ran sudo; a new file goes to the last. Returns a descriptor.
 */
int own_file_open(const char *path, int flags, mode_t mode, bool *made, struct error *error);

/* The same for a folder, which only its owner may enter if it is new. */
int own_folder_open(const char *path, struct error *error);

/* SUDO_UID or SUDO_GID, if this is root under sudo; and else 0. */
uid_t id_from_sudo(const char *variable);
