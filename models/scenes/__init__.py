"""What few-shot and federated classification share: tiles, examples, models and maps."""
