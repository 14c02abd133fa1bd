"""Tests a back end: cases go to a worker, answers to the judge, and failures are shrunk and reported."""
