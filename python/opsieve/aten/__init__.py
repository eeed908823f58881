"""PyTorch's own graphs: captured into an envelope, and turned back into calls. docs/workers.md describes it."""
