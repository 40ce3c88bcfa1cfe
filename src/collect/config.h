/*
 * What a measurement is to do. Whoever starts one fills this in and owns it, with all that it
 * points to. It must not change while the session lives, since any thread may read it.
 */
#pragma once

#include "layer/layer.h"
#include "model/address.h"
#include "record/retention.h"

struct session_config {
    const char *command;     /* its name, such as bench */
    const char *invocation;  /* as it could be typed again, but for the arguments of a COMMAND */
    const char *record;      /* where to keep a recording, or NULL */
    bool events, capture;    /* what else that keeps: each operation, and the probes' evidence */
    struct retention retain; /* with a limit, `record` is a folder */
    bool anonymize;
    unsigned skipped_probes; /* a bit for each */
    VECTOR(struct named_role) named_roles;
    text_list agents;           /* their commands */
    struct layer_options layer; /* what the user chose; layer_options_for() adds the rest */
};
