/* Why the kernel added some calls up, and what it knows of them. BPF includes this file too. */
#pragma once

enum aggregate_kind {
    AGGREGATE_NONE,     /* the call is sent whole */
    AGGREGATE_ON_CPU,   /* they waited for nothing */
    AGGREGATE_DISK,     /* each waited once, for its own block request */
    AGGREGATE_LEFT_OUT, /* of the sample that is divided under overload */
};

/* As the kernel's table fills up, new calls share ever fewer entries. */
enum aggregate_naming {
    NAMED_BY_FILE,
    NAMED_BY_PROCESS,
    NAMED_BY_OP,
};
