"""Running a whole step on fake tensors, which have shapes and take no memory."""
