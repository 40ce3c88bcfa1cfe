#include "split/round_trips.h"

#include <math.h>

/* Keeps the list in order. Once it is full, the longest drops out. */
static void keep_if_short(struct sorted_round_trips *list, uint64_t length)
{
    if (list->count == NEAREST_SAMPLES && length >= list->lengths[NEAREST_SAMPLES - 1])
        return;
    list->count = MIN(list->count + 1, NEAREST_SAMPLES);
    size_t place = list->count - 1;
    for (; place && list->lengths[place - 1] > length; place--)
        list->lengths[place] = list->lengths[place - 1];
    list->lengths[place] = length;
}

void round_trips_add(struct round_trips *trips, uint64_t end, uint64_t length)
{
    trips->ring[trips->count++ % ROUND_TRIP_SAMPLES] = (struct round_trip_sample){end, length};
}

void round_trips_sum_up(struct round_trips *trips)
{
    uint64_t end = round_trip_at(trips, trips->count - 1)->end;
    uint64_t shortest = UINT64_MAX, longest = 0, count = 0;
    double sum = 0, squares = 0;
    const struct round_trip_sample *sample;
    struct sorted_round_trips lowest = {0};
    for (uint64_t number = trips->count - 1;
         (sample = round_trip_at(trips, number)) && elapsed(sample->end, end) <= RECENT_PATH;
         number--, count++) {
        if (elapsed(sample->end, end) <= RECENT_FLOOR)
            keep_if_short(&lowest, sample->length);
        shortest = MIN(shortest, sample->length);
        longest = MAX(longest, sample->length);
        sum += (double)sample->length;
        squares += (double)sample->length * (double)sample->length;
    }
    /* The two shortest lie about as far apart as the shortest lies from the least possible.
     */
    trips->floor = lowest.lengths[0];
    trips->floor_doubt = lowest.lengths[lowest.count > 1] - trips->floor;
    trips->spread = longest - shortest;
    double mean = ratio(sum, (double)count);
    trips->mean_excess = elapsed(shortest, (uint64_t)mean);
    trips->mean_error =
        (uint64_t)sqrt(ratio(MAX(ratio(squares, (double)count) - mean * mean, 0), (double)count));
}

uint64_t round_trips_after(struct round_trips *trips, uint64_t time)
{
    uint64_t number = trips->count;
    const struct round_trip_sample *sample;
    while ((sample = round_trip_at(trips, number - 1)) && sample->end > time)
        number--;
    return number;
}

struct sorted_round_trips round_trips_nearest(struct round_trips *trips, uint64_t time,
                                              uint64_t reach)
{
    struct sorted_round_trips nearest = {0};
    uint64_t after = round_trips_after(trips, time), before = after - 1;
    while (nearest.count < NEAREST_SAMPLES) {
        const struct round_trip_sample *earlier = round_trip_at(trips, before),
                                       *later = round_trip_at(trips, after);
        uint64_t back = earlier ? elapsed(earlier->end, time) : UINT64_MAX,
                 ahead = later ? elapsed(time, later->end) : UINT64_MAX;
        if (MIN(back, ahead) > reach)
            break;
        keep_if_short(&nearest, round_trip_at(trips, back < ahead ? before-- : after++)->length);
    }
    return nearest;
}

struct sorted_round_trips round_trips_beside(struct round_trips *trips, uint64_t time,
                                             enum side side)
{
    struct sorted_round_trips beside = {0};
    uint64_t after = round_trips_after(trips, time);
    for (uint64_t i = 0; i < ECHOES_OF_A_LEVEL; i++) {
        const struct round_trip_sample *sample =
            round_trip_at(trips, side == SIDE_AFTER ? after + i : after - 1 - i);
        if (!sample || MAX(elapsed(sample->end, time), elapsed(time, sample->end)) > FRESH_SAMPLE)
            break;
        keep_if_short(&beside, sample->length);
    }
    return beside;
}
