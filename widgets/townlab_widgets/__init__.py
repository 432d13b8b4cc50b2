"""The parts of townlab that draw in a browser."""
