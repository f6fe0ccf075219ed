"""The `torch` engine, which runs transformers' own model classes in this process."""
