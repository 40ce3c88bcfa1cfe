/*
 * One colour for each part, on the page and in a terminal: Okabe and Ito's, which are safe for
 * colour blindness. They are constants.
 */
#pragma once

#include "model/cause.h"

struct colour {
    const char *css;
    short of_256, of_8; /* a terminal's nearest */
    char letter;        /* for where there is no colour */
};

static const struct colour part_colours[PART_COUNT] = {
    [PART_LAYER] = {"#cc79a7", 175, 5, 'F'},   [PART_CLIENT] = {"#56b4e9", 74, 6, 'c'},
    [PART_NETWORK] = {"#e69f00", 214, 3, 'N'}, [PART_METADATA] = {"#009e73", 36, 2, 'M'},
    [PART_DATA] = {"#d55e00", 166, 1, 'D'},    [PART_DISK] = {"#f0e442", 227, 4, 'K'},
    [PART_UNKNOWN] = {"#bbbbbb", 250, 7, '?'},
};
