"""`python -m cowfs`."""

from cowfs.cli.main import main

raise SystemExit(main())
