"""A second, rough way to every result, which says where the engine should look."""
