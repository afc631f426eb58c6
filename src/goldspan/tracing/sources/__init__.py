"""One file for each library whose spans are captured. Its `attach` runs once the user's code has imported it."""
