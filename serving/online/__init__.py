"""What answers a request as it comes: the model in a process of its own, and what stands in for it."""
