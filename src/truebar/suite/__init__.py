"""What people write, as data. Reading a suite runs none of its code."""
