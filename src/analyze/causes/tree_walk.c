/* A program visits every file of a tree, one request after another. */
#include "analyze/causes/causes.h"

#define WALKS (OF(WALK) | OF(CHANGING_WALK))

void find_tree_walk(struct examination *exam)
{
    struct symptom walk = worst_of(exam, WALKS, TEXT_ACTOR), all = sum_of(exam, WALKS);
    if (!is_worth_naming(exam, all.waited) || !all.in_requests)
        return;
    const char *process = walk.actor ?: "a process";
    bool changes = walk.kind == SYMPTOM_CHANGING_WALK;
    uint64_t round_trip = typical_round_trip(exam->run);
    AUTO_FREE char *network =
        round_trip ? format(", over a round trip of %s", show_duration((double)round_trip).text)
                   : COPY_TEXT("");
    name_cause(exam,
               (struct diagnosis){
                   "tree-walk",
                   weigh_look_ups(exam, &all),
                   format("%s %s every file of a tree", process, changes ? "changes" : "visits"),
                   format("It listed folders and went through %" PRIu64 " names in %" PRIu64
                          " calls. They took %s, of which %s went to requests%s.",
                          walk.amount, walk.calls, show_duration((double)walk.waited).text,
                          show_duration((double)walk.in_requests).text, network),
                   COPY_TEXT(process),
                   all,
                   {TROUBLE_TREE_WALK, .process = walk.actor, .changes = changes},
                   {"round-trips-dominate", "repeated-lookups"}});
}
