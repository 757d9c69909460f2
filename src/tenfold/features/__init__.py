"""Turning typed columns into the matrices that learners take."""
