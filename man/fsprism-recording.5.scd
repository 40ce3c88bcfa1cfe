fsprism-recording(5)

# NAME

fsprism-recording - the file that fsprism --record writes

# DESCRIPTION

A recording holds histograms, splits, server addresses, the names of processes and
cgroups, and the paths of the slowest operations and the busiest files. It never holds file contents. Its mode is 0600.

It is append-only and needs no closing step: a file that is cut, damaged or still
being written opens up to its last whole chunk, and the report says so. Every later
release of fsprism reads it.

# VERSION 1

Numbers are little-endian. The file starts with the 8 bytes "fsprism\\n" and a
32-bit version. Each chunk is a 32-bit length and one zstd frame with a checksum. A
frame may have at most 16 MiB, compressed or not.

A frame holds a JSON object with one key. Times in it are nanoseconds, those of
events counted from the start of the run. A missing number is 0, and a reader passes
over keys that it does not know.

*run*
	The circumstances: the target, the probes, the notes on a job, and the phases
	with their settings and samples. It comes first, and
	again whenever it changes; the last one counts. *finished* is true in the one
	that ends the file.

*profile*
	What was measured since the previous one, about a second earlier: *ops*,
	*servers*, *processes*, *cgroups*, *directories*, *files*,
	*intervals*, *slowest*, *fetched*, *lost_events* and *end*. The run
	is the sum of its profiles. *waiting* is no sum: the last one counts.

A histogram has *sum*, *max* and *buckets*, a flat list of pairs: the distance from
the previous bucket, then a count. A value _v_ below 64 is in bucket _v_. Any other
is in bucket 64 _s_ + (_v_ >> _s_), where _s_ is floor(log2 _v_) - 6.

A *sketch* is such a list alone, with 128 wider buckets: its bucket _k_ is a
histogram's 16 from 64 + 16 _k_ on.

# SEE ALSO

*fsprism*(1), *fsprism-json*(5)
