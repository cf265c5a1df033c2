"""What the end-to-end tests share: the runner, independent readers, a naive model, servers and sample data."""
