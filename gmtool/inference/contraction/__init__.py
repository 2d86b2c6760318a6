"""Dense tables as a valuation algebra: the pairwise step, by compiled loops or by BLAS."""
