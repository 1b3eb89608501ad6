import sys

from boswell_test import main

sys.exit(main())
