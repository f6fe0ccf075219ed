"""These modules run in the sandbox, joined into one script, so they import the standard library and each other only."""
