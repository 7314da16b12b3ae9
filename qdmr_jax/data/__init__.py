"""From users' files and BREAK's archive to batches of arrays."""
