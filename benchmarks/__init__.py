"""Speed, memory and accuracy, as ratios from one run: `python -m benchmarks [NAME ...]`."""
