/* Where in its file a transfer goes, and how large it is. */
#include "load/blocks.h"

#include "base/random.h"

void shuffle_begin(struct shuffle *shuffle, uint64_t count, uint64_t key)
{
    uint64_t mask = count > 1 ? UINT64_MAX >> __builtin_clzll(count - 1) : 0;
    *shuffle = (struct shuffle){count, mask, .key = key};
}

/* Each step maps the numbers within the mask one to one, and those beyond `count` are passed over.
 */
uint64_t shuffle_next(struct shuffle *shuffle)
{
    unsigned half = ((unsigned)__builtin_popcountll(shuffle->mask) + 1) / 2;
    for (;;) {
        uint64_t value = shuffle->state++;
        for (unsigned round = 0; round < 3; round++) {
            value = (value * UINT64_C(0x9e3779b97f4a7c15) + (shuffle->key >> 16 * round)) &
                    shuffle->mask;
            value ^= value >> half;
        }
        if (value < MAX(shuffle->count, 1))
            return value;
    }
}

static uint64_t choose_size(const struct block_sizes *sizes, uint64_t *choices)
{
    uint64_t least = sizes->range.least, most = sizes->range.most;
    if (least == most)
        return least;
    if (!sizes->count)
        return least * (1 + random_below(choices, most / least));
    uint64_t ticket = random_below(choices, 100);
    unsigned i = 0;
    while (i + 1 < sizes->count && ticket >= sizes->choices[i].percent)
        ticket -= sizes->choices[i++].percent;
    return sizes->choices[i].size;
}

static uint64_t random_position(struct block_run *run, struct open_file *file, int way,
                                uint64_t least)
{
    const struct block_job *job = run->job;
    uint64_t unit = job->alignment[way] ?: least, places = (file->extent.size - least) / unit + 1;
    bool shuffled = !job->repeats_blocks && places == file->shuffle.count;
    return unit * (shuffled ? shuffle_next(&file->shuffle) : random_below(&run->choices, places));
}

void choose_place(struct block_run *run, struct transfer *transfer, uint64_t most_bytes)
{
    const struct block_job *job = run->job;
    struct open_file *file = transfer->file;
    int way = transfer->op == OP_WRITE ? WRITING : READING;
    uint64_t least = MIN(job->blocks[way].range.least, file->extent.size);
    uint64_t size = choose_size(&job->blocks[way], &run->choices), position = file->positions[way];
    uint64_t percent = job->random ? job->random_percent[way] : 0;
    if (percent == 100 || (percent && random_below(&run->choices, 100) < percent))
        position = random_position(run, file, way, least);
    else if (position + least > file->extent.size)
        position = 0;
    uint64_t room = MIN(file->extent.size - position, MAX(MIN(file->budget, most_bytes), least));
    transfer->size = size <= room ? size : room - room % least;
    transfer->offset = file->extent.offset + position;
    file->positions[way] = position + transfer->size;
    file->budget -= MIN(file->budget, transfer->size);
}
