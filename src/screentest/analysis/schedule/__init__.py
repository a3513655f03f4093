"""What is still worth rendering. A schedule is a pure function of the trials so far, taken in their own order."""
