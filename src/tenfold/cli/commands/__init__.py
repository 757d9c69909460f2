"""A command is the function in the file of its name. Its parameters are groups of options.

Help imports every file here, so what loads a numeric library is imported inside the function.
"""

# In the order of `tenfold --help`.
COMMANDS = (
    "compare",
    "app",
    "inspect",
    "report",
    "predict",
    "serve",
    "fill",
    "check",
    "recalibrate",
    "export",
    "predictions",
    "evaluate",
    "test",
    "rank",
    "simulate",
    "describe",
    "models",
)
