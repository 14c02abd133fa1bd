"""Helpers of the test suite. They share no code with the comparisons that opvm itself makes."""
