"""fsprism's benchmarks: its speed beside its peers, and the accuracy of its split."""
