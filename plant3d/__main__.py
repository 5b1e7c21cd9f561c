import sys

from plant3d.cli import main

sys.exit(main())
