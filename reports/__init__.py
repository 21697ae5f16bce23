"""What a run saw, as JSON and as HTML."""
