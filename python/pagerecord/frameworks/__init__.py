"""Pipelines as each training framework's own input. A framework is imported only when its module here is."""
