/* What a sweep can vary. */
#pragma once

enum axis_kind {
    AXIS_WORK,     /* an option of `bench` */
    AXIS_PARALLEL, /* the same, and more of it is more at once */
    AXIS_CLIENTS,
    AXIS_CPU, /* from here on, limits */
    AXIS_MEMORY,
    AXIS_DISK_BANDWIDTH,
    AXIS_DISK_IOPS,
    AXIS_LINK,
    AXIS_OTHER, /* only hooks know what it means */
};

struct axis {
    const char *name, *alias;
    enum axis_kind kind;
    const char *example;
};

/* It has no name if there is none such. */
const struct axis *axis_named(const char *name);

/* In cores, bytes, bits or things. Infinite for "max", and negative if it is no such quantity. */
double axis_quantity(const struct axis *axis, const char *value);
