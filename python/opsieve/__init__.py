"""The parts of opsieve that must be Python."""
