/* Threads of this host queue for one folder, which the kernel lets one of them change at a time. */
#include "analyze/causes/causes.h"

void find_folder_lock(struct examination *exam)
{
    struct symptom all = sum_of(exam, OF(FOLDER_LOCK)),
                   worst = worst_of(exam, OF(FOLDER_LOCK), TEXT_OBJECT);
    if (all.calls < ENOUGH_SAMPLES || !is_worth_naming(exam, all.waited))
        return;
    const char *folder = worst.object ?: "one folder";
    AUTO_FREE char *waits = describe_waits(&worst);
    name_cause(exam, (struct diagnosis){
                         "folder-lock",
                         SPECIFIC_CAUSE,
                         format("threads of this host queue for %s", folder),
                         format("%s for the folder's lock. The kernel holds that for one call at a "
                                "time, until the %s has answered.",
                                waits, exam->run->remote ? "server" : "filesystem"),
                         COPY_TEXT(folder),
                         all,
                         {TROUBLE_FOLDER_LOCK, .process = worst.actor, .path = worst.object}});
}
