"""From vectors to scores, and from scores to measures with intervals. Arrays only."""
