import subprocess
import sys


def test_importing_raises_no_warning():
    program = "import dagscore as ds; [getattr(ds, name) for name in dir(ds)]"
    subprocess.run([sys.executable, "-W", "error", "-c", program], check=True)
