#include "mpi/operations.h"

#include "base/file.h"
#include "base/units.h"

#include <sys/mman.h>

#define LONGEST_MESSAGE (4 * MIB)
#define ID_BITS 22 /* Linux has no greater process id */

static int file_in_memory(void)
{
    int fd = memfd_create("operations", MFD_CLOEXEC);
    must(fd < 0 ? NULL : &fd);
    return fd;
}

void operations_record(struct gathered_operations *gathered, struct live_recording *recording)
{
    gathered->own = file_in_memory();
    *recording =
        (struct live_recording){.recorder = recorder_on(gathered->own), .path = "in memory"};
}

void operations_send(struct gathered_operations *gathered, const struct world *world, int tag)
{
    AUTO_FREE char *bytes = must(malloc(LONGEST_MESSAGE));
    for (ssize_t size; (size = pread(gathered->own, bytes, LONGEST_MESSAGE, gathered->sent)) > 0;
         gathered->sent += size)
        world_send(world, 0, tag, bytes, (size_t)size);
}

static int recording_of(struct gathered_operations *gathered, int rank)
{
    FOR_EACH (recording, gathered->recordings)
        if (recording->rank == rank)
            return recording->fd;
    struct leaders_recording *recording = PUSH(gathered->recordings);
    *recording = (struct leaders_recording){rank, file_in_memory()};
    return recording->fd;
}

void operations_take(struct gathered_operations *gathered, const struct message_in *message)
{
    int result = write_all(recording_of(gathered, message->from), message->bytes, message->size);
    must(result < 0 ? NULL : gathered);
}

struct renumbering {
    uint32_t above;
    operation_visitor *visit;
    void *context;
};

/* Hosts that are alike give out the same ids, so each client's get its number on top. */
static int visit_renumbered(void *context, const struct operation *found)
{
    const struct renumbering *renumbering = context;
    struct operation operation = *found;
    operation.pid |= renumbering->above;
    operation.thread |= renumbering->above;
    return renumbering->visit(renumbering->context, &operation);
}

/* Not its leader's rank, which can need more than the 10 bits that an id leaves. */
static uint32_t number_of_client(const struct gathered_operations *gathered, int leader)
{
    uint32_t number = 0;
    FOR_EACH (recording, gathered->recordings)
        number += recording->rank < leader;
    return number;
}

static int read_all(void *source, operation_visitor *visit, void *context)
{
    const struct gathered_operations *gathered = source;
    int result = 0;
    FOR_EACH (recording, gathered->recordings) {
        AUTO_FREE char *path = format("/proc/self/fd/%d", recording->fd);
        struct operation_source own = recording_operations(path);
        struct renumbering renumbering = {number_of_client(gathered, recording->rank) << ID_BITS,
                                          visit, context};
        result = result ?: own.read(own.source, visit_renumbered, &renumbering);
    }
    return result;
}

struct operation_source operations_of_all(struct gathered_operations *gathered)
{
    return (struct operation_source){read_all, gathered};
}

void operations_free(struct gathered_operations *gathered)
{
    FOR_EACH (recording, gathered->recordings)
        close(recording->fd);
    free(gathered->recordings.items);
}
