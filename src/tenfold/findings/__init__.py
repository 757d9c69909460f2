"""The checks that warn of what could make a result mislead."""
