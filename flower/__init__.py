"""The rounds of a federation over Flower. Its messages carry the files that sites would send."""
