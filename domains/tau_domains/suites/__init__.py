"""Sierra's suites, `tau1` and `tau3`. Their data is Sierra's work, read at run time and never shipped with ours."""
