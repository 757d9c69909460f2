"""Running many fits: in this process, in worker processes or on a cluster."""
