# smallfile's parameters. Sizes are in KiB.
operation: [create, stat, read, rename, delete-renamed]
threads: 4
files: 1000
file-size: 16
finish: y
