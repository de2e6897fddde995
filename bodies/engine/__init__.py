"""What every MuJoCo body needs: stepping, saving, finding elements by name, and drawing."""
