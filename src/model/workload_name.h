/*
 * Whose work a call is, as operators name it. Recordings hold only the words, such as
 *
 *     pod shop/db-0, container postgres, volume pvc-12ab
 *     container web
 *     unit cron.service, user alice
 *     Slurm job 4711.batch of alice
 *
 * A character that would end a part is written as \xNN, so the parts can be read back, and no name
 * can pass for another part. A workload owns its parts. Any thread may call these.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum workload_part {
    WORKLOAD_NAMESPACE,
    WORKLOAD_POD,
    WORKLOAD_CONTAINER,
    WORKLOAD_VOLUME,
    WORKLOAD_UNIT,
    WORKLOAD_JOB,
    WORKLOAD_STEP,
    WORKLOAD_USER,
    WORKLOAD_PART_COUNT
};

/* Zeroed, it has no parts. One that has a namespace also has a pod. */
struct workload_name {
    char *parts[WORKLOAD_PART_COUNT];
};

const char *workload_part_name(enum workload_part part); /* its key in the JSON report */

/* Copies up to `length` bytes, which may be any. An empty name changes nothing. */
void workload_name_set(struct workload_name *workload, enum workload_part part, const char *name,
                       size_t length);

/* Valid UTF-8, which the caller frees. */
char *workload_name_words(const struct workload_name *workload);

/* The parts as the words have them. Words that are no workload's, such as (others), give none. */
struct workload_name workload_name_parse(const char *words);
bool workload_is_only_a_user(const char *words);
void workload_name_free(struct workload_name *workload);
