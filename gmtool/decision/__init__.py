"""Sequential decisions: MDPs, imprecise MDPs and POMDPs. All by index."""
