"""One module or package for each command, with its logic, its result and its terminal view.

In a package, `workflow.py` has the function that `api.py` calls, and `result.py` has what that
returns and how it is printed.
"""
