"""What a case is and what it must compute, in the standard library alone."""
