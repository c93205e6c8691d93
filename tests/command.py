import subprocess
import sys


def matchday(*arguments, **options):
    """Run the command as a user would."""
    command = [sys.executable, "-m", "matchday", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)
