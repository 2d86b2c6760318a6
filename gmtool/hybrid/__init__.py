"""Networks of discrete and Gaussian variables: inference, sampling and learning. All by index."""
