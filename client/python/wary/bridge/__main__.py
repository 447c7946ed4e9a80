import sys

from wary.bridge.main import main

sys.exit(main())
