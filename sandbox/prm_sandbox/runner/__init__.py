"""The code inside the wall. It is sent there as source, so it imports the standard library and itself only."""
