"""The parts of `MindDataset`. Users import them from `pagerecord.mindrecord.dataset`."""
