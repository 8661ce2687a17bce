"""The networks that plan and write music, and the grid on which they see it."""
