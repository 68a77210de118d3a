"""Where each suite's data and tasks come from. Sierra's are read at run time, and never shipped with ours."""
