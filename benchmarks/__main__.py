import argparse
from importlib import import_module

# Scaling goes first, because a child process inherits its parent's peak memory.
NAMES = ["scaling", "startup", "likelihood", "breadth", "workflow", "many", "nuts", "calibration", "verdict"]

parser = argparse.ArgumentParser(prog="python -m benchmarks", description="Run the benchmarks on an idle machine.")
parser.add_argument("names", nargs="*", choices=NAMES, help="by default, all")
for name in parser.parse_args().names or NAMES:
    module = import_module(f"benchmarks.{name}")
    print(f"\n== {name}: {module.__doc__.splitlines()[0]}", flush=True)
    module.run()
