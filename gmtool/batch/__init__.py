"""Many runs: worker processes, a cluster, and the trials, scores and reports of ``bench``."""
