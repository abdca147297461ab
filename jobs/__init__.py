"""What runs: the commands, the pipeline and the scheduler. Nothing imports it."""
