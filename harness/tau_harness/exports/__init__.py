"""Write a run in other programs' formats. In none of them does an unscored episode become a pass or a failure."""
