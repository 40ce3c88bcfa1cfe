/* One thing that stands out in a run. It owns its texts; the id is a constant. */
#pragma once

#include "base/util.h"
#include "model/address.h"

#define CAUSES_PAGE "docs/causes.md" /* each id is a section there */

/* How much a finding says about why calls waited. The greater leads the verdict. */
enum specificity {
    NO_CAUSE,       /* it is about the measurement itself */
    GENERAL_CAUSE,  /* true of any work on this cluster, such as a long round trip */
    HABIT_CAUSE,    /* the way in which a program uses the filesystem */
    SPECIFIC_CAUSE, /* something is wrong with one server, link, lock or client */
};

_Static_assert(NO_CAUSE < GENERAL_CAUSE && GENERAL_CAUSE < HABIT_CAUSE &&
                   HABIT_CAUSE < SPECIFIC_CAUSE,
               "the greater leads the verdict");

struct finding {
    const char *id;
    char *text;   /* what was seen, with its evidence */
    char *advice; /* what to try next */
    bool warning; /* or just worth knowing */

    /* Only a cause has the rest. Its `text` is its share and these two. */
    char *headline; /* a clause, such as "the MDS at 10.0.0.5:6801 stopped answering" */
    char *evidence; /* a sentence or two */
    char *culprit;
    char *public_culprit;           /* the same without users' files and processes; may be empty */
    char server[ADDRESS_TEXT_SIZE]; /* the address of the server that it is about; or empty */
    bool blames_server;             /* and not just the network on the way to it */
    double share;                   /* of all the waiting */
    enum specificity specificity;
    const char *explained_by; /* the id of a finding that tells why this one happened; or NULL */
};

#define LEAST_LEADING_SHARE 0.2

/* Whether it is fit to be the verdict. */
static inline bool can_lead(const struct finding *finding)
{
    return finding->specificity && !finding->explained_by && finding->share >= LEAST_LEADING_SHARE;
}

typedef VECTOR(struct finding) findings;
