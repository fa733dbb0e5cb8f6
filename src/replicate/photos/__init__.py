"""The methods on your own photographs: reading them, models, evaluation and explanations."""
