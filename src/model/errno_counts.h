/*
 * Failed calls, counted by errno. Zeroed, the list is empty. It is a figure (model/figure.h), so
 * the struct that has it owns it, and one thread uses that at a time.
 */
#pragma once

#include "base/units.h"
#include "base/util.h"
#include "shared/op.h"

#define MOST_ERRNOS 64

struct errno_count {
    uint64_t code, count;
};

typedef VECTOR(struct errno_count) errno_counts; /* by rising code */

/* Leaves out a code that is no errno, and any new one once the list is full. */
void errnos_add(errno_counts *counts, uint64_t code, uint64_t count);
uint64_t errnos_total(const errno_counts *counts);
void errnos_merge(errno_counts *sum, const errno_counts *more);
uint64_t errnos_memory(const errno_counts *counts);
void errnos_free(errno_counts *counts);

/* Whether it is an answer that programs ask for, such as ENOENT from stat, and so no trouble. */
bool is_expected_errno(enum op op, uint64_t code);
bool has_expected_errnos(enum op op);
uint64_t errnos_unexpected(const errno_counts *counts, enum op op);

struct label show_errno(uint64_t code); /* such as ENOENT */
