"""Times Orthant beside other databases on one machine, and checks every answer."""
