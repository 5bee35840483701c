"""The manual's examples run, and its links lead somewhere."""
