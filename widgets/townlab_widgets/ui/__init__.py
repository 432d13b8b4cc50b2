"""The parts of a page that every app shares: the frame, map, player bar, readout and settings."""
