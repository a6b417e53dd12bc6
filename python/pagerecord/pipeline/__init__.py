"""Data sets, and a file for each way to transform one."""
