"""What tells users why a result came out as it did: `explain`, `calibrate`, `check` and `info`."""
