"""The intents package."""
