"""What stands between a runner and the host."""
