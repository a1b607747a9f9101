"""The parity command: the same judge as bench, for models that skinedge did not train."""
