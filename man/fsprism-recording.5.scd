fsprism-recording(5)

# NAME

fsprism-recording - the files that fsprism --record writes

# DESCRIPTION

A recording holds histograms, splits, server addresses, the names of processes,
cgroups, workloads (pods, volumes, containers, jobs, units and users)
and the hosts that agents tell of, and the paths of the slowest operations and the busiest files; with
*--events*, every operation; and with *--capture*, the evidence from which the splits
were made. It never holds file contents. Its mode is 0600.

It is append-only and needs no closing step: a file that is cut, damaged or still
being written opens up to its last whole chunk, and the report says so. Every later
release of fsprism reads it.

# FILE

A segment of a folder has version 3, a capture version 2, and any other recording
version 1. They differ only in that version 2 may have frames of evidence, and version
3 has periods in place of profiles.

Numbers are little-endian. The file starts with the 8 bytes "fsprism\\n" and a
32-bit version. Each chunk is a 32-bit length and one zstd frame with a checksum. A
frame may have at most 16 MiB, compressed or not.

A frame holds events, evidence, a period, or a JSON object with one key. Times in it are nanoseconds, those of
events counted from the start of the run. A missing number is 0, and a reader passes
over keys that it does not know.

*run*
	The circumstances: the target, the probes, the notes on a job, and the phases
	with their settings, samples and *stats*, the figures of fio's output. It comes first, and
	again whenever it changes; the last one counts. *client_kind*, *client_version* and
	*options* are as in *fsprism-json*(5), and may be missing. Among the probes, *unseen* has a
	*reason* and a *cure* if the wire probe may miss some traffic. *agents* has each agent's
	command, host, daemons and troubles. *finished* is true in the one
	that ends the file. A replay's has *replayed*, with the recording's own run and
	profile, and the histogram *lateness*.

*profile*
	What was measured since the previous one, about a second earlier: *ops*,
	*servers*, *processes*, *workloads*, *cgroups*, *directories*, *files*,
	*intervals*, *slowest*, *fetched*, *culprits* and *loads* (the stages and the daemons' loads,
	from agents; a load has *recovery* if its daemon recovered, scrubbed or replicated), *lost_events*, *layer_differences* (counts of
	calls by kind, if there were any), *interval_length* (if over a second) and *end*. The run
	is the sum of its profiles. *waiting* is no sum: the last one counts. Each of *ops* may have
	*errnos*, a list with an *errno* and a *count* for each kind of its *errors*.
	A profile may also have *client_throttled*, the nanoseconds for which a cgroup's CPU limit
	held the client daemon back, and *symptoms*, the evidence for causes. Each of those has a
	*kind*; any of the texts *address*, *daemon*, *host*, *object* and *actor*; the counters
	*calls*, *waited*, *in_requests* and *amount*, which add up; *longest*, with its *op*; and
	*start* and *end*. A reader passes over a kind that it does not know.

*next*
	What follows is another run, of at most 1,024.

A histogram has *sum*, *max* and *buckets*, a flat list of pairs: the distance from
the previous bucket, then a count. A value _v_ below 64 is in bucket _v_. Any other
is in bucket 64 _s_ + (_v_ >> _s_), where _s_ is floor(log2 _v_) - 6.

A *sketch* is such a list alone, with 128 wider buckets: its bucket _k_ is a
histogram's 16 from 64 + 16 _k_ on.

# EVENTS

Such a frame starts with "E" and the count of its operations, at most 65,536. Then
come 18 columns, each with its length first. A number is an unsigned LEB128. A
_change_ is a number that holds a difference, zigzag-coded. No frame needs another.

. Texts, each ended by a zero byte and numbered from 1. Text 0 is none.
. The numbers of the texts that name the causes.
. Two columns for each of four kinds of tuple. The first has a number for each use:
  how many definitions back, or 0 for a new one. The second has the new ones, as
  changes from the one before. A caller is a process name, pid and thread. A subject
  is a path, another path, a handle, an inode, its open flags and its mode. An operation's
  attributes are its name, traits, flags, mode, the count of names given, a bit for each
  cause, the count of requests, and whether it is estimated. A request type is its
  name, server and kind: layer, FUSE or server.
. Ends, as changes.
. The time of each cause in the attributes. They add up to the latency.
. Sizes.
. Results, as changes from the size.
. Offsets, as changes from where the subject's last operation ended.
. File sizes, as changes from the subject's last.
. For a copy, its source's inode, size, handle, open flags, mode and offset.
. For each request, its start (a change from 0) and its length; and for a server's,
  its id as a change.

src/model/detail.h lists the traits, and src/model/detail.c the open flags.

# EVIDENCE

A capture lists all that the split was given, in the order in which it was given. Its
times are nanoseconds of CLOCK_MONOTONIC. Such a frame starts with "C". Numbers, changes
and columns are as for events, and no frame needs another to be unpacked.

The first column has one byte for the type of each entry, at most 65,536. The second has
the texts. Then, for each type in turn, come the count of its columns and one column for
each field. A field or a type that the frame lacks is 0 or absent.

[[ *Type*
:[ *Entry*
|  0, 1
:  A role that *--server* named; the start of a measurement, with its filesystem and the
   probes that were attached. A run has one start for each measurement in it.
|  2, 3, 4
:  Ticks of the collector's clock: spans up to this time are divided; unanswered requests
   are listed; an interval ends. The last has a profile, as JSON, of what needed no split.
|  5, 6, 7
:  A call; with *--events*, the arguments of the call that follows; a call that has not
   returned yet.
|  8, 9, 10, 11
:  A call of the layer to its backing directory; a FUSE request; a sleep; a block request.
|  12
:  A time in which events were lost.
|  13
:  An echo that came back.
|  14, 15, 16
:  A socket of the client; its end; the headers of a TCP packet.
|  17
:  The start of a protocol message, with all bytes zeroed but for fixed header fields.
|  18, 19
:  A stage of the visit that follows; a request's visit to a server, as an agent told it.

src/record/capture_layout.c lists the fields of each type, and capture_layout.h says how
each is coded.

# FOLDERS

With *--retain*, a folder has a file *fsprism-folder*, whose first line is "fsprism
folder 1". Whoever writes the folder holds a *flock*(2) on that. The other files are
named _CLOCK_-_MOUNT_-_ODOMETER_.fsprism, and any name that is not exactly so is
somebody else's.

_CLOCK_
	When the file begins, in UTC, as in 20270101T030000Z.

_MOUNT_
	Eight hexadecimal digits: a hash of the mount's path and filesystem.

_ODOMETER_
	For how many milliseconds the folder had been recorded by then. It orders the
	files and gives their age, whatever the clock does.

Each is a segment: a recording of one mount, of up to five minutes. Its times count from
the start of the whole run, whose clock time is the run's *started* and *started_ns*.
The run also has *segment*; *begin*, where this file starts; and *continues*, if the
mount's previous segment ended just then, so that a jump in clock time is a step of
the clock and no gap.

A name that ends in .evidence.fsprism is a capture of the seconds around a stall, with
*begin* as above. It starts with the sockets that were open, and has the time before
it as one in which events were lost. Two of them may overlap.

# PERIODS

A period's frame starts with "P", its start and its length, as numbers like those of
events. Then comes a column with its timeline, a few figures for each second, as
src/record/period_codec.c writes them. The rest is a JSON object with its *profile*.
Each period begins where the last one ended.

A whole segment ends with a summary, which is the sum of its periods. It starts with
"S". After its length it has the run's start in nanoseconds since 1970, and *continues*.
Its JSON has the *run* too. Its chunk ends in a skippable zstd frame that holds the
chunk's length, so that a reader finds it from the end of the file.

# LIMITS

A few compressed bytes can stand for millions of values. Measured times do not
compress, though, so a real recording is large when it holds much. A reader refuses,
before it builds them, contents that are out of proportion to the file's size _N_:

- Over 64 MiB + 256 _N_ bytes of memory at one time, plus 2 KiB for each of the file's
  first 96 KiB.
- Over 128 MiB + 2,048 _N_ bytes of values in all, which bounds the time. The steps
  of a resplit count too.
- Over 16,384 + 4 _N_ operations and requests in events. Each counts once more for
  every 2 KiB of the longest text in its frame, and an entry of evidence counts as four.
- Over 1,024 types of request.

*replay* also refuses files and links that take over 32 MiB + 256 _N_ bytes to keep
track of, and links that lead to over 32 MiB + 1,024 _N_ bytes of paths in all.

# SEE ALSO

*fsprism*(1), *fsprism-json*(5)
