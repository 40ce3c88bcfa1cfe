/* A flock or a POSIX lock is held by someone else. */
#include "analyze/causes/causes.h"

void find_file_lock(struct examination *exam)
{
    struct symptom all = sum_of(exam, OF(FILE_LOCK)),
                   worst = worst_of(exam, OF(FILE_LOCK), TEXT_OBJECT);
    if (!is_worth_naming(exam, all.waited))
        return;
    const char *file = worst.object ?: "a file";
    AUTO_FREE char *waits = describe_waits(&worst);
    AUTO_FREE char *holder =
        worst.actor ? format("%s, on this host, gave it up", worst.actor)
                    : format("The holder was not traced%s",
                             exam->run->remote ? ", and may be on another client" : "");
    name_cause(exam,
               (struct diagnosis){
                   "file-lock",
                   SPECIFIC_CAUSE,
                   format("another process holds a lock on %s", file),
                   format("%s for the lock. %s.", waits, holder),
                   worst.actor ? format("%s, held by %s", file, worst.actor) : COPY_TEXT(file),
                   all,
                   {TROUBLE_FILE_LOCK, .process = worst.actor, .path = worst.object}});
}
