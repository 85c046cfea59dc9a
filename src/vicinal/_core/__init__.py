"""Input checks, axis matching, threads and other utilities that every layer shares."""
