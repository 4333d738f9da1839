"""`make bench`: timings of each interface and of peer libraries. These are not tests."""
