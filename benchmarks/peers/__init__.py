"""egcf beside other libraries: the same files, threads and scorer. `python benchmarks/peers --help` lists the parts."""
