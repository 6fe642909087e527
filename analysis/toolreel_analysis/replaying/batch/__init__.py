"""Many runs at once, in other processes, and their stored results."""
