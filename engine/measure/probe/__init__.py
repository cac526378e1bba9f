"""What runs inside a recorded program.

That may have another Python, from 3.10, and lack `engine`. So this package imports only the standard library,
torch and, relatively, itself.
"""
