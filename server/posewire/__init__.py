"""Real-time hand and object tracking from RGB-D frames."""
