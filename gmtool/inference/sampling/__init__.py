"""Drawing samples, and estimating from them. Samples are held as codes[variable, row]."""
