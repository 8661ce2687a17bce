"""The tools that read and change a listener's taste, and that recommend from it."""
