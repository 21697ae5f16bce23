"""The `inplace` family: programs that write through views, and read before and after."""
