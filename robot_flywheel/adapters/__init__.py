"""Scripts that run in a policy's own environment. They import nothing of robot_flywheel."""

from pathlib import Path

FOLDER = Path(__file__).parent
"""What `{adapters}` stands for in a command."""
