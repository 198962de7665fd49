"""What all results share. Each command's own result types are in its package under `workflows`."""
