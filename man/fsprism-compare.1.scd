fsprism-compare(1)

# NAME

fsprism-compare - hold recordings against the first

# SYNOPSIS

*fsprism compare* [_option_]... _FILE_...

# DESCRIPTION

Gives each phase's ratio to the first recording's, with a 95% confidence interval,
says when a difference is within noise, and names the part that explains the gap.
It needs no privileges beyond reading the files.

# OPTIONS

*--fail-if* _CONDITION_
	Exit with 1 if it holds, as in 'slower>10%', 'fsync.p99>10ms' or
	'create.iops<0.9x'. It may be repeated. studies.md in the documentation has
	the syntax.

The report options are in *fsprism*(1).

# EXAMPLES

```
fsprism compare before.fsprism after.fsprism --fail-if 'slower>10%'
```

# SEE ALSO

*fsprism*(1)
