"""The recorder. It runs inside the user's interpreter, which may not have holdtrue installed.

So it imports only the standard library and, by relative imports, itself.
"""
