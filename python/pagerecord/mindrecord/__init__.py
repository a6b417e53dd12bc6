"""MindSpore's API, over PageRecord."""
