"""Learners that know nothing of cities."""
