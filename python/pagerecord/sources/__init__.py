"""Where data comes from: paths and patterns."""
