"""The model counter's process: it reads [booleans, clauses, bytes, seconds] as JSON, and writes the count in hex."""

import json
import math
import resource
import signal
import sys

if __name__ == "__main__":
    import pyganak

    booleans, clauses, memory, seconds = json.load(sys.stdin)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to handle
    if math.isfinite(seconds):
        signal.setitimer(signal.ITIMER_REAL, max(seconds, 0.01))
    resource.setrlimit(resource.RLIMIT_DATA, (memory, resource.getrlimit(resource.RLIMIT_DATA)[1]))
    counter = pyganak.Counter()
    counter.new_vars(booleans)
    counter.add_clauses(clauses)
    sys.stdout.write(f"\n{counter.count():x}\n")
