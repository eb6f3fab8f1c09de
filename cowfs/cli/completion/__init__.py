"""Shell completion. The scripts only pass the command line here, and show what comes back."""
