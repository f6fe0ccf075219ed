"""Turns a task's judged responses into pairs, KTO labels and rankings. No I/O."""
