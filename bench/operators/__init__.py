"""Each operator's cases, with their references and peers."""
