"""Case seeds: the words that name the cases of a run."""
