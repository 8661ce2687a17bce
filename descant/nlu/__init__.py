"""The nlu package."""
