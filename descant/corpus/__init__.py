"""Real songs and real listeners, read and tidied for training and evaluation."""
