"""The generator, the campaign loop, the minimiser and the command line."""
